"""Simulated annealing from dwave-samplers, stopped at the model's own temperature so that it samples.

    pip install dwave-samplers
    samplercheck tv examples/ising/grid4.json --test py:examples/annealer.py:BoltzmannAnnealer
    samplercheck tv examples/ising/grid4.json --test py:examples/annealer.py:BoltzmannAnnealer,num_sweeps=2

With its defaults it anneals to a ground state, far from the Gibbs distribution:

    samplercheck tv examples/ising/grid4.json --test py:dwave.samplers:SimulatedAnnealingSampler
"""

from dwave.samplers import SimulatedAnnealingSampler


class BoltzmannAnnealer(SimulatedAnnealingSampler):
    def sample(self, bqm, num_sweeps=50, **parameters):
        # Metropolis sweeps in a fixed order flip a spin with zero local field every time, so they may never mix.
        return super().sample(
            bqm, num_sweeps=num_sweeps, beta_range=(0.1, 1.0), proposal_acceptance_criteria="Gibbs", **parameters
        )
