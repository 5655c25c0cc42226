"""The `Problem` interface, its implementations (CNF formula, Ising model), and the loaders that create them."""
