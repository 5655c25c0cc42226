"""Audit simulated annealing against the Boltzmann distribution of a dimod model, with no files.

pip install dwave-samplers
python examples/annealer_in_memory.py
"""

import dimod
from dwave.samplers import SimulatedAnnealingSampler

import samplercheck

MODEL = dimod.BQM({"a": 0.5, "b": -0.3, "c": 0.2}, {("a", "b"): -1, ("b", "c"): 0.8, ("a", "c"): 0.4}, 0, "BINARY")
BETA = 1.0


def anneal_to_beta(count, seed):
    """Stop at the model's own temperature. The default schedule continues to a ground state."""
    return SimulatedAnnealingSampler().sample(
        MODEL, num_reads=count, seed=seed, num_sweeps=20, beta_range=(0.1, BETA), proposal_acceptance_criteria="Gibbs"
    )


def main():
    with samplercheck.workers(1) as executor:
        for sampler in anneal_to_beta, SimulatedAnnealingSampler():
            record = samplercheck.tv(MODEL, sampler, beta=BETA, method="output", seed=1, executor=executor)
            print(f"{record.test.spec}: {record.output.lower:.2f} to {record.output.upper:.2f}")


if __name__ == "__main__":
    main()
