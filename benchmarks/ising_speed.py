"""Speed and memory of `ising`, on one core and in CPU time.

pip install mcising openjij dwave-samplers
python -m benchmarks.ising_speed
"""

import os

# The other samplers would otherwise use several cores.
os.environ.update(OMP_NUM_THREADS="1", RAYON_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

from samplercheck.audit.ising import ising_divergences
from samplercheck.ising.mcmc.chains import CftpChains, GlauberChains, SwendsenWangChains, build_kernel_weights
from samplercheck.ising.mcmc.kernels import LANE_COUNT
from tests.ising.known_models import build_torus_model

SIDE_LENGTH = 100
COUPLING = 0.3
EXAMPLES = Path(__file__).parent.parent / "examples" / "ising"


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    start_time = time.process_time()
    function()
    return time.process_time() - start_time


def measure_update_rate(run: Callable[[int], object], sweep_count: int, chain_count: int = 1) -> float:
    """Return spin updates per second, from the difference between a long and a short run, which excludes setup."""
    run(2)
    long_seconds, short_seconds = (
        min(measure_cpu_seconds(partial(run, count)) for _ in range(3)) for count in (sweep_count + 2, 2)
    )
    return sweep_count * chain_count * SIDE_LENGTH**2 / (long_seconds - short_seconds)


def create_baseline_samplers() -> dict[str, Callable[[int], object]]:
    import mcising
    import openjij
    from dwave.samplers import SimulatedAnnealingSampler

    energy = dict.fromkeys(map(tuple, build_torus_model(SIDE_LENGTH, COUPLING).edges.tolist()), -1.0)
    simulation = mcising.IsingSimulation(SIDE_LENGTH, 1.0, 0.0, 0.0, 0.0, 1)
    return {
        "mcising": lambda sweeps: simulation.sweep(sweeps, temperature=1 / COUPLING),
        "openjij": lambda sweeps: openjij.SASampler().sample_ising(
            {}, energy, schedule=[[COUPLING, sweeps]], sparse=True, seed=1
        ),
        "dwave-samplers": lambda sweeps: SimulatedAnnealingSampler().sample_ising(
            {}, energy, beta_range=(COUPLING, COUPLING), num_sweeps=sweeps, seed=1
        ),
    }


def measure_kernels() -> None:
    model = build_torus_model(SIDE_LENGTH, COUPLING)
    weights = build_kernel_weights(model, model.adjacency)
    glauber_rate = measure_update_rate(GlauberChains(model, weights, 1).run_steps, 1000, LANE_COUNT)
    print(f"Glauber: {glauber_rate:.2g} spin updates/s")
    for name, run in create_baseline_samplers().items():
        baseline_rate = measure_update_rate(run, 3000)
        print(f"{name}: {baseline_rate:.2g} spin updates/s; Glauber is {glauber_rate / baseline_rate:.1f} times that")
    cluster_rate = measure_update_rate(SwendsenWangChains(model, weights, 1).run_steps, 50, LANE_COUNT)
    print(f"Swendsen-Wang: {cluster_rate:.2g} spins/s")
    cftp_rate = measure_update_rate(CftpChains(model, weights, 1).run_steps, 5, LANE_COUNT) / model.n
    print(f"Coupling from the past: {cftp_rate:.0f} samples/s")


def measure_convergence_time() -> None:
    mu = build_torus_model(SIDE_LENGTH, COUPLING)
    ising_divergences(build_torus_model(SIDE_LENGTH, 0.316), mu, "tv", epsilon=0.5, seed=0)
    for coupling in 0.300000001, 0.305, 0.316:
        for name in "kl", "hellinger2", "tv":
            run = partial(ising_divergences, build_torus_model(SIDE_LENGTH, coupling), mu, name, jobs=1)
            times = [measure_cpu_seconds(partial(run, seed=seed)) for seed in range(3)]
            print(f"{name} to 1% at J = {coupling}: median {statistics.median(times):.2f} s, max {max(times):.2f} s")


def measure_startup() -> None:
    graph = EXAMPLES / "cubic200.gset"
    program = Path(sys.executable).with_name("samplercheck")
    command = [program, "ising", graph, graph, "--beta", "0.2", "--nu-beta", "0.25", "--epsilon", "0.1", "--jobs", "1"]
    for _ in range(2):
        start_time = sum(os.times()[2:4])
        subprocess.run(command, check=True, capture_output=True)
    print(f"A second run of the command, on a small sampled pair: {sum(os.times()[2:4]) - start_time:.2f} s")


def measure_memory() -> None:
    for side_length in 100, 200, 317:
        nu, mu = build_torus_model(side_length, COUPLING + 1e-9), build_torus_model(side_length, COUPLING)
        # numba's arrays go through Python's allocator, so they are traced too.
        tracemalloc.start()
        ising_divergences(nu, mu, "kl", epsilon=0.1, seed=0, jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"Peak memory at {mu.n:,} spins: {peak / 2**20:.0f} MiB, {peak / len(mu.edges):.0f} bytes per edge")


if __name__ == "__main__":
    for measure in measure_kernels, measure_convergence_time, measure_startup, measure_memory:
        measure()
