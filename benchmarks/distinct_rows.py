"""Count how often rows drawn without replacement get a lower bound above the sampler's distance.

python -m benchmarks.distinct_rows --runs 200
"""

import argparse

import numpy as np

import samplercheck
from samplercheck.core.seeds import derive_seed
from samplercheck.runtime.executor import InProcessExecutor

VARIABLE_COUNT = 9
ROW_COUNT = 150
OUTCOMES = (np.arange(2**VARIABLE_COUNT)[:, None] >> np.arange(VARIABLE_COUNT) & 1).astype(bool)
# For each cell: the target's probability of true for every variable, and the sampler's for the first one.
CELLS = {"uniform": (0.5, 0.5), "weighted": (0.8, 0.8), "biased": (0.8, 0.2)}


def run_cell(name, run_count):
    """Return the number of misses on the output distance and on the marginal distance, and the mean lower bound."""
    weight, first_weight = CELLS[name]
    weights = None if weight == 0.5 else dict.fromkeys(range(1, VARIABLE_COUNT + 1), weight)
    formula = samplercheck.Formula([], variables=VARIABLE_COUNT, weights=weights)
    true_probabilities = np.array([first_weight, *[weight] * (VARIABLE_COUNT - 1)])
    probabilities = np.where(OUTCOMES, true_probabilities, 1 - true_probabilities).prod(axis=1)
    lower_bounds = []
    for run_index in range(run_count):
        generator = np.random.default_rng(derive_seed(run_index, name))
        rows = generator.choice(OUTCOMES, ROW_COUNT, replace=False, p=probabilities)
        record = samplercheck.tv(formula, rows, seed=run_index, executor=InProcessExecutor())
        lower_bounds.append([record.output.lower, record.marginal.lower])
    return *(np.array(lower_bounds) > abs(weight - first_weight)).sum(axis=0), np.mean(lower_bounds, axis=0)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--cells", nargs="*", default=list(CELLS), choices=CELLS)
    options = parser.parse_args()
    for name in options.cells:
        output_misses, marginal_misses, mean_bound = run_cell(name, options.runs)
        print(
            f"{name}: {output_misses} output and {marginal_misses} marginal misses in {options.runs} runs; "
            f"mean lower bound {mean_bound:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
