"""`ising`: f-divergences between two Ising models, to a relative error."""

import hashlib
import math
import os
import sys
import time
from collections.abc import Iterable

from samplercheck.config.ising_options import DEFAULT_DELTA, DEFAULT_EPSILON, IsingOptions, parse_divergences
from samplercheck.core.errors import InputError
from samplercheck.core.files import read_bytes
from samplercheck.core.seeds import resolve_run_seed
from samplercheck.ising.divergence.complexity import classify_regime
from samplercheck.ising.divergence.definitions import Divergence
from samplercheck.ising.divergence.model_pair import ModelPair
from samplercheck.ising.divergence.result import DivergenceInterval
from samplercheck.ising.divergence.settings import MonteCarloSettings
from samplercheck.ising.divergence.solver import compute_divergences
from samplercheck.ising.formats.detection import parse_model, validate_beta_usage
from samplercheck.ising.formats.labels import align_models
from samplercheck.ising.formats.term_builder import ModelFile
from samplercheck.problems.loaders.ising_object import convert_model_object, is_model_object
from samplercheck.records.ising import DivergenceResult, IsingResult, ModelInfo
from samplercheck.records.schema import SCHEMA_VERSION
from samplercheck.runtime.resource_limits import count_usable_cores
from samplercheck.runtime.thread_pool import ThreadPool
from samplercheck.version import __version__

DEFAULT_DIVERGENCES = ("tv", "kl", "hellinger2")
DEFAULT_MAX_SAMPLES = 30_000_000
_LN10 = math.log(10)


def ising_divergences(
    nu: object,
    mu: object,
    divergences: str | Iterable[str] = DEFAULT_DIVERGENCES,
    *,
    epsilon: float = DEFAULT_EPSILON,
    delta: float = DEFAULT_DELTA,
    seed: int | None = None,
    jobs: int | None = None,
    max_samples: int | None = None,
    timeout: float | None = None,
    beta: float | None = None,
    nu_beta: float | None = None,
    format: str | None = None,
    oracle: str = "auto",
) -> IsingResult:
    """Compute D(nu || mu) for each divergence: exactly where feasible, and otherwise by Monte Carlo.

    Args:
        nu: An `IsingModel`, a dimod `BinaryQuadraticModel`, or the path of a model file.
        mu: The second model, on the same spins.
        divergences: Names such as `kl` or `renyi:2`.
        epsilon: The target relative error of a Monte Carlo estimate.
        delta: The approximate probability that one Monte Carlo interval excludes the true value.
        seed: The random seed; by default a new one.
        jobs: The number of threads; by default the number of usable cores.
        max_samples: The sample budget; by default DEFAULT_MAX_SAMPLES.
        timeout: The time limit in seconds.
        beta: The inverse temperature for a dimod model, and for files that contain energies.
        nu_beta: Replaces `beta` for `nu`.
        format: The file format; by default detected from the content.
        oracle: The sampling algorithm. Any value except "auto" forces Monte Carlo.

    Returns:
        The result. A divergence that failed a diagnostic has `basis` "unreliable" and a `reason`.

    Raises:
        InputError: An option or a model is invalid, or the models have different spins.
    """
    start_time = time.monotonic()
    requested_divergences = parse_divergences(divergences)
    options = IsingOptions.from_arguments(
        oracle=oracle, epsilon=epsilon, delta=delta, seed=seed, jobs=jobs, max_samples=max_samples, timeout=timeout
    )
    thread_pool = ThreadPool(options.jobs or count_usable_cores(), options.timeout)
    settings = MonteCarloSettings(
        epsilon=options.epsilon,
        delta=options.delta,
        seed=resolve_run_seed(options.seed),
        max_samples=options.max_samples or DEFAULT_MAX_SAMPLES,
        oracle=options.oracle,
    )

    nu_file, nu_info = _load_model(nu, beta if nu_beta is None else nu_beta, format)
    mu_file, mu_info = _load_model(mu, beta, format)
    if nu_beta is None:
        validate_beta_usage(beta, nu_file, mu_file)
    else:
        validate_beta_usage(nu_beta, nu_file)
        validate_beta_usage(beta, mu_file)
    pair = ModelPair.from_models(*align_models(nu_file, mu_file))
    solution = compute_divergences(pair, requested_divergences, settings, thread_pool)
    return IsingResult(
        schema=SCHEMA_VERSION,
        version=__version__,
        seed=settings.seed,
        epsilon=settings.epsilon,
        delta=settings.delta,
        seconds=time.monotonic() - start_time,
        nu=nu_info,
        mu=mu_info,
        parameter_distance=pair.parameter_distance,
        marginal_bound=_compute_exp_or_none(pair.log_marginal_bound),
        log10_marginal_bound=pair.log_marginal_bound / _LN10,
        samples=solution.sample_count,
        knots=solution.intermediate_model_count,
        divergences={
            divergence.name: _build_result(pair, divergence, solution.intervals[divergence.name])
            for divergence in requested_divergences
        },
    )


def _load_model(source: object, beta: float | None, format: str | None) -> tuple[ModelFile, ModelInfo]:
    if is_model_object(source):
        path = None
        file = convert_model_object(source, beta)
        digest = file.model.digest
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"a model must be a path, an IsingModel or a dimod model, not a {type(source).__name__}")
    else:
        content = read_bytes(source)
        path = os.fspath(source)
        file = parse_model(content, path, beta=beta, format=format)
        digest = hashlib.sha256(content).hexdigest()
    return file, ModelInfo(path, digest, file.format or None, file.beta, file.model.n, len(file.model.edges))


def _build_result(pair: ModelPair, divergence: Divergence, interval: DivergenceInterval) -> DivergenceResult:
    log_interval = interval.log_interval or (math.nan, math.nan, math.nan)
    value, lower, upper = map(_compute_exp_or_none, log_interval)
    log10_values = [log_value / _LN10 if math.isfinite(log_value) else None for log_value in log_interval]
    regime = classify_regime(pair, divergence)
    return DivergenceResult(
        value=value,
        log10=log10_values[0],
        lower=lower,
        upper=upper,
        basis=interval.basis,
        log10_lower=log10_values[1],
        log10_upper=log10_values[2],
        converged=interval.converged,
        reason=interval.reason,
        at_least=math.exp(divergence.compute_log_lower_bound(pair.tv_lower_bound)),
        definition=divergence.definition,
        route=interval.route,
        oracles=interval.oracles,
        regime=regime.status,
        regime_reason=regime.reason,
    )


def _compute_exp_or_none(log_value: float) -> float | None:
    """Return exp(`log_value`), or None if that is nonzero and outside the range of a normal float."""
    is_in_range = math.log(sys.float_info.min) < log_value < math.log(sys.float_info.max)
    return math.exp(log_value) if is_in_range or log_value == -math.inf else None
