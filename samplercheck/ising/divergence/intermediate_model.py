"""One model on the line through mu and nu, with its chains and their samples of Delta."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from samplercheck.core.arrays import Float64Array
from samplercheck.core.seeds import derive_seed
from samplercheck.ising import elimination
from samplercheck.ising.divergence.model_pair import ModelPair
from samplercheck.ising.elimination import EliminationPlan
from samplercheck.ising.mcmc.chains import (
    MAX_COUPLING_SWEEPS,
    CftpChains,
    ChainBatch,
    CoalescenceError,
    EliminationChains,
    GlauberChains,
    SwendsenWangChains,
    build_kernel_weights,
)
from samplercheck.ising.mcmc.cluster_flips import evaluate_cluster_flips
from samplercheck.ising.mcmc.diagnostics import MixingDiagnostics, compute_mixing_diagnostics
from samplercheck.ising.mcmc.initial_states import find_initial_states
from samplercheck.ising.mcmc.kernels import LANE_COUNT, Spins
from samplercheck.runtime.thread_pool import ThreadPool

MAX_R_HAT = 1.01
MIN_STEP_COUNT = 64
_MAX_VARIANCE_RATIO = MAX_R_HAT**2 - 1
_MAX_PILOT_VARIANCE_RATIO = 0.2
_MAX_BATCH_COUNT = 16
_MIN_DIAGNOSTIC_STEP_COUNT = 4
_CLUSTER_FLIP_LANE_COUNT = 4
# The algorithms to try, each with its maximum pilot length. A cluster sweep costs about eight heat-bath sweeps.
_PILOT_ATTEMPTS = {
    "mcmc": (("glauber", 2**9), ("swendsen-wang", 2**11), ("glauber", 2**14)),
    "glauber": (("glauber", 2**14),),
    "swendsen-wang": (("swendsen-wang", 2**12),),
    "cftp": (("cftp", MIN_STEP_COUNT),),
    "elimination": (("elimination", MIN_STEP_COUNT),),
}
ORACLES = ("auto", *_PILOT_ATTEMPTS)
_CHAIN_CLASSES: dict[str, type[ChainBatch]] = {
    "glauber": GlauberChains,
    "swendsen-wang": SwendsenWangChains,
    "cftp": CftpChains,
}


class IntermediateModel:
    """The model mu + t (nu - mu).

    `delta` has the samples of Delta, as [step, chain]. One step of one chain batch gives LANE_COUNT samples.
    `failure_reason` is set if the samples must not be used.
    """

    def __init__(
        self, pair: ModelPair, t: float, plan: EliminationPlan | None, seed: int, thread_pool: ThreadPool
    ) -> None:
        self.t = t
        self._pair = pair
        self._plan = plan
        self._seed = seed
        self._thread_pool = thread_pool
        self.oracle = ""
        self.failure_reason: str | None = None
        self.chain_batches: list[ChainBatch] = []
        self.sample_count = 0
        """The total so far, including pilot runs and burn-in."""
        self.min_step_count = MIN_STEP_COUNT
        """The chain length that the final diagnostics require."""
        self.burn_in_step_count = 0
        self.delta = self._log_weight = np.empty((0, LANE_COUNT))
        # The chains work in single precision, so they record Delta in units that make its terms about 1.
        self._delta_scale = pair.delta.max_local_field
        probe = replace(
            pair.delta, couplings=pair.delta.couplings / self._delta_scale, fields=pair.delta.fields / self._delta_scale
        )
        self.model = pair.interpolate_model(t)
        self._weights = build_kernel_weights(self.model, pair.mu.adjacency, probe)

    @property
    def has_independent_samples(self) -> bool:
        return self.oracle in ("cftp", "elimination")

    def run_pilot(self, oracle: str, sample_budget: int) -> None:
        """Select a sampling algorithm whose chains mix, or set `failure_reason`, within `sample_budget` samples.

        The run length is doubled until the diagnostics pass, and only the last run's samples are retained.
        """
        for attempt_index, (algorithm, max_step_count) in enumerate(
            _PILOT_ATTEMPTS["mcmc" if oracle == "auto" else oracle]
        ):
            self.oracle = algorithm
            self.chain_batches = [self._create_chain_batch("pilot", attempt_index)]
            step_count = MIN_STEP_COUNT
            self.burn_in_step_count = 0 if self.has_independent_samples else MIN_STEP_COUNT // 2
            discarded_step_count = self.burn_in_step_count
            while step_count <= max_step_count:
                if self.sample_count + (discarded_step_count + step_count) * LANE_COUNT > sample_budget:
                    self.failure_reason = (
                        f"--max-samples ran out before the chains at t = {self.t:.6g} were seen to mix"
                    )
                    return
                self.clear_samples()
                self.append_traces(
                    [self.advance_chain_batch(0, discarded_step_count + step_count)[discarded_step_count:]]
                )
                self.sample_count += discarded_step_count * LANE_COUNT
                discarded_step_count = 0
                if self.has_independent_samples:
                    return
                self.burn_in_step_count += step_count
                diagnostics = self._compute_diagnostics()
                self.failure_reason = self._describe_mixing_failure(diagnostics, _MAX_PILOT_VARIANCE_RATIO)
                if not self.failure_reason:
                    # variance_ratio is proportional to 1 / length. The factor 1.4 allows for its noise.
                    self.min_step_count = max(
                        MIN_STEP_COUNT, math.ceil(1.4 * step_count * diagnostics.variance_ratio / _MAX_VARIANCE_RATIO)
                    )
                    return
                if diagnostics.variance_ratio * step_count > 3 * _MAX_PILOT_VARIANCE_RATIO * max_step_count:
                    break
                step_count *= 2

    def add_chain_batches(self, target_sample_count: float) -> range:
        """Add chain batches if `target_sample_count` amortizes their burn-in, and return their indices.

        The number of batches is independent of the core count, so results are too.
        """
        batch_count = int(
            np.clip(
                target_sample_count // (LANE_COUNT * max(self.min_step_count, 6 * self.burn_in_step_count)),
                1,
                _MAX_BATCH_COUNT,
            )
        )
        self.chain_batches += [self._create_chain_batch("final", index) for index in range(1, batch_count)]
        self.sample_count += (batch_count - 1) * self.burn_in_step_count * LANE_COUNT
        self.clear_samples()
        return range(1, batch_count)

    def advance_chain_batch(self, batch_index: int, step_count: int) -> Float64Array:
        """Return the trace of one chain batch. If CFTP does not coalesce, set `failure_reason` and return zeros."""
        try:
            return self.chain_batches[batch_index].run_steps(step_count)
        except CoalescenceError:
            self.failure_reason = (
                f"at t = {self.t:.6g}, coupling from the past took over {MAX_COUPLING_SWEEPS:,} sweeps"
            )
            return np.zeros((step_count, 2, LANE_COUNT))

    def append_traces(self, traces: list[Float64Array]) -> None:
        """Append `traces`, which has one trace for each chain batch."""
        trace = np.concatenate(traces, axis=2)
        self.sample_count += trace[:, 0].size
        self.delta = np.concatenate([self.delta, trace[:, 0] * self._delta_scale])
        if not self.has_independent_samples:
            self._log_weight = np.concatenate([self._log_weight, trace[:, 1]])

    def clear_samples(self) -> None:
        self.delta = self._log_weight = np.empty((0, LANE_COUNT * len(self.chain_batches)))

    def get_diagnostic_failure(self) -> tuple[str | None, bool]:
        """Return the failure of the final diagnostics or None, and whether a short run suffices to explain it."""
        if len(self.delta) < _MIN_DIAGNOSTIC_STEP_COUNT:
            return f"there were too few samples at t = {self.t:.6g} to check", True
        if self.has_independent_samples:
            return None, False
        diagnostics = self._compute_diagnostics()
        is_too_short = diagnostics.variance_ratio < 2 * _MAX_VARIANCE_RATIO and not diagnostics.depends_on_initial_state
        return self._describe_mixing_failure(diagnostics, _MAX_VARIANCE_RATIO), is_too_short

    def compute_spin_flip_statistics(self) -> tuple[Float64Array, Float64Array]:
        """Return Delta(-s) and ln(p(-s) / p(s)) for the states s of the first chain batch."""
        chain_batch = self.chain_batches[0]
        odd_delta, odd_weight = np.einsum("kv,vl->kl", [self._pair.delta.fields, self.model.fields], chain_batch.spins)
        return self.delta[-1, :LANE_COUNT] - 2 * odd_delta, -2 * odd_weight

    @cached_property
    def cluster_flips(self) -> tuple[Float64Array, Float64Array]:
        """For a few states s, and each s' that negates one cluster of s: Delta(s'), and ln(p(s') / p(s))."""
        generator = np.random.default_rng(derive_seed(self._seed, repr(float(self.t)), "cluster flips"))
        states = np.ascontiguousarray(self.chain_batches[0].spins.T[:_CLUSTER_FLIP_LANE_COUNT])
        flips = [evaluate_cluster_flips(self.model, self._pair.delta, state, generator) for state in states]
        deltas, log_odds = zip(*flips, strict=True)
        return np.concatenate(deltas), np.concatenate(log_odds)

    @cached_property
    def _tables(self) -> elimination.EliminationTables:
        assert self._plan is not None
        return elimination.compute_elimination_tables(self.model, self._plan)

    @cached_property
    def _initial_states(self) -> Spins:
        seed = derive_seed(self._seed, repr(float(self.t)), "initial states")
        return find_initial_states(self.model, self._pair.mu.adjacency, seed, self._thread_pool.raise_if_expired)

    def _create_chain_batch(self, *seed_labels: str | int) -> ChainBatch:
        arguments = (
            self.model,
            self._weights,
            derive_seed(self._seed, repr(float(self.t)), *seed_labels),
            self._thread_pool.raise_if_expired,
        )
        self._thread_pool.raise_if_expired()
        chain_batch = (
            EliminationChains(*arguments, self._tables)
            if self.oracle == "elimination"
            else _CHAIN_CLASSES[self.oracle](*arguments)
        )
        if not self.has_independent_samples:
            chain_batch.spins[:] = self._initial_states
        return chain_batch

    def _compute_diagnostics(self) -> MixingDiagnostics:
        return compute_mixing_diagnostics(self.delta / self._delta_scale, self._log_weight)

    def _describe_mixing_failure(self, diagnostics: MixingDiagnostics, max_variance_ratio: float) -> str | None:
        prefix = f"the {self.oracle} chains at t = {self.t:.6g} did not mix"
        if diagnostics.variance_ratio > max_variance_ratio:
            return f"{prefix}: R-hat is {diagnostics.r_hat:.3f}, above {math.sqrt(1 + max_variance_ratio):.2f}"
        return (
            f"{prefix}: chains with different initial states disagree" if diagnostics.depends_on_initial_state else None
        )
