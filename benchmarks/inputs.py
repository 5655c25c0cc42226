"""Formulas for the benchmarks, generated from a seed."""

import json

import numpy as np


def format_dimacs(variable_count, clauses, sampled_count=None, extra_lines=""):
    sampling_set_line = f"c ind {' '.join(map(str, range(1, sampled_count + 1)))} 0\n" if sampled_count else ""
    body = "".join(f"{' '.join(map(str, clause))} 0\n" for clause in clauses)
    return f"p cnf {variable_count} {len(clauses)}\n{sampling_set_line}{extra_lines}{body}"


def generate_circuit_cnf(input_count, gate_count, seed, *, weighted=False):
    """Generate random AND gates over earlier signals, and clauses on the gates that a planted assignment satisfies."""
    generator = np.random.default_rng(seed)
    values = [None, *(generator.random(input_count) < 0.5).tolist()]
    clauses = []
    operand_fractions = generator.random((gate_count, 2)).tolist()
    for gate, (fractions, signs) in enumerate(
        zip(operand_fractions, generator.choice([-1, 1], (gate_count, 2)).tolist(), strict=True), input_count + 1
    ):
        first = signs[0] * (1 + int(fractions[0] * input_count))
        second = signs[1] * (1 + int(fractions[1] * (gate - 1)))
        values.append(all(values[abs(literal)] == (literal > 0) for literal in (first, second)))
        clauses += [(-gate, first), (-gate, second), (gate, -first, -second)]
    for first, second in generator.integers(
        input_count + 1, input_count + gate_count + 1, (input_count // 2, 2)
    ).tolist():
        clauses.append((first if values[first] else -first, second))
    weights = "".join(f"w {variable} {generator.uniform(0.2, 0.8):.3f}\n" for variable in range(1, input_count + 1))
    return format_dimacs(input_count + gate_count, clauses, input_count, weights if weighted else "")


def generate_feature_tree_cnf(feature_count, seed):
    return format_dimacs(feature_count, generate_tree_clauses(feature_count, np.random.default_rng(seed)))


def generate_tree_clauses(feature_count, generator):
    """Generate clauses in which a feature implies its parent, and some exclude the next feature."""
    clauses = [
        (-child, max(1, child - int(generator.integers(1, 12)))) for child in range(2, feature_count + 1) if child % 9
    ]
    return [*clauses, *((-child, -child - 1) for child in range(5, feature_count, 7))]


def generate_padded_cnf(variable_count, *, biased):
    """The same few clauses for any `variable_count`, so that CMSGen's distance is constant."""
    implications = [(-parent, parent + child) for parent in (1, 6) for child in range(1, 5)]
    return format_dimacs(variable_count, implications if biased else [(1, 2)])


def generate_unrolled_cnf(feature_count, step_count, seed):
    """Generate a feature tree and a long chain of gates fixed by unit propagation, as in encodings of programs."""
    generator = np.random.default_rng(seed)
    clauses = [*generate_tree_clauses(feature_count, generator), (feature_count + 1,), (-feature_count - 2,)]
    offset_pairs = generator.integers(1, 3, (step_count, 2)).tolist()
    sign_pairs = generator.choice([-1, 1], (step_count, 2)).tolist()
    for gate, (offsets, signs) in enumerate(zip(offset_pairs, sign_pairs, strict=True), feature_count + 3):
        first = signs[0] * (gate - offsets[0])
        second = signs[1] * (gate - offsets[1])
        clauses += [(-gate, first), (-gate, second), (gate, -first, -second)]
    return format_dimacs(feature_count + 2 + step_count, clauses, feature_count)


def generate_uvl_and_csv(pair_count, row_count, seed):
    """Return a feature model of optional parents with one optional child each, and a table of uniform rows."""
    features = "".join(f"\t\t\tP{index}\n\t\t\t\toptional\n\t\t\t\t\tC{index}\n" for index in range(pair_count))
    header = ",".join(["Root", *(f"P{index},C{index}" for index in range(pair_count))])
    states = np.random.default_rng(seed).choice(["false,false", "true,false", "true,true"], (row_count, pair_count))
    rows = "".join(f"true,{','.join(row)}\n" for row in states.tolist())
    return f"features\n\tRoot\n\t\toptional\n{features}", f"{header}\n{rows}"


def generate_ascending_fields_smt(field_count, bit_count):
    declarations = [f"(declare-const f{index} (_ BitVec {bit_count}))\n" for index in range(field_count)]
    return "".join(declarations + [f"(assert (bvult f{index} f{index + 1}))\n" for index in range(field_count - 1)])


def generate_grid_ising_json(side, seed):
    generator = np.random.default_rng(seed)
    pairs = [(spin, spin + 1) for spin in range(side**2) if (spin + 1) % side]
    pairs += [(spin, spin + side) for spin in range(side**2 - side)]
    return json.dumps({"n": side**2, "edges": [[*pair, generator.uniform(0.1, 0.4)] for pair in pairs]})
