"""CNF formulas: the model, DIMACS files and the exact reference."""
