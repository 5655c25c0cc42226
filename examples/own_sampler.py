#!/usr/bin/env python3
"""A sampler to audit: it assigns each variable a random value in turn, and backtracks when a clause is violated.

It is not uniform: a branch with one solution is as probable as a branch with a thousand.

As a program:   samplercheck tv examples/features.cnf --test 'cmd:python3 examples/own_sampler.py {cnf} {count} {seed}'
As a function:  samplercheck tv examples/features.cnf --test py:examples/own_sampler.py:sample
"""

import random
import sys
from pathlib import Path
from types import SimpleNamespace


def sample(cnf, count, seed):
    """Return `count` solutions, each a list of signed literals."""
    generator = random.Random(seed)
    # A clause can be evaluated once its highest variable is assigned.
    clauses_by_last_variable = [[] for _ in range(cnf.variables + 1)]
    for clause in cnf.clauses:
        clauses_by_last_variable[max(map(abs, clause))].append(set(clause))

    def extend_assignment(literals):
        variable = len(literals) + 1
        if variable > cnf.variables:
            return literals
        first_literal = variable if generator.random() < 0.5 else -variable
        for literal in (first_literal, -first_literal):
            assignment = [*literals, literal]
            if any(clause.isdisjoint(assignment) for clause in clauses_by_last_variable[variable]):
                continue
            if solution := extend_assignment(assignment):
                return solution
        return None

    return [extend_assignment([]) for _ in range(count)]


def read_cnf(path):
    """Parse DIMACS as samplercheck writes it: the header first, then one clause per line."""
    header, *lines = Path(path).read_text().splitlines()
    clauses = [[int(token) for token in line.split()[:-1]] for line in lines if not line.startswith(("c", "w", "x"))]
    return SimpleNamespace(variables=int(header.split()[2]), clauses=clauses)


if __name__ == "__main__":
    for solution in sample(read_cnf(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])):
        print(*solution, 0)
