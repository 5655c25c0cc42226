"""Decides whether a batch's stored result still describes the current code.

samplercheck and its packaged samplers are identified by a digest of the source and the versions of the libraries.
Any other sampler can depend on modules, data files and shared libraries that its spec does not name, so it is
identified by a digest of its output for fixed seeds.
"""

import hashlib
import math
from dataclasses import replace
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from samplercheck.audit.workers import open_task_runner
from samplercheck.core.errors import SamplerCheckError
from samplercheck.core.files import FilePath
from samplercheck.core.seeds import derive_seed
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.engine.builder import read_problem
from samplercheck.engine.sampler_handles import build_sampler_handle
from samplercheck.records.settings import Settings
from samplercheck.runtime.executor import Executor, SharedValue
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.registry import build_adapter, get_adapter_class
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.samplers.spec_files import hash_files
from samplercheck.session.client import SamplerClient
from samplercheck.session.comparison import create_standalone_comparison
from samplercheck.session.session import Session
from samplercheck.version import __version__

_LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "pycmsgen",
    "python-sat",
    "oxidd",
    "pyunigen",
    "d4solver",
    "pyganak",
    "z3-solver",
)
_MIN_CALL_COUNT, _MAX_CALL_COUNT = 32, 1024
_CALLS_PER_TASK = 8


@cache
def compute_code_identity() -> tuple[str, ...]:
    """The version, the source digest and the library versions. The source can change within one version."""
    source_files = sorted(Path(__file__).parents[2].rglob("*.py"))
    return __version__, hash_files(source_files), *map(_get_installed_version, _LIBRARIES)


def requires_verification(spec: SamplerSpec) -> bool:
    """False if `compute_code_identity` and the files that `spec` names determine the sampler's output."""
    adapter = get_adapter_class(spec)
    return not (adapter.is_deterministic and adapter.__module__.startswith("samplercheck."))


def compute_output_digest(formula: FilePath, spec: SamplerSpec, settings: Settings, executor: Executor) -> str | None:
    """A digest of the rows of calls whose seeds derive from `settings.seed`.

    Unless `settings.method` is output, as many conditioned calls follow the plain ones.
    Returns None if the output cannot be compared: the sampler fails, times out, or is seeded by the clock.
    """
    try:
        with open_task_runner(executor, None, settings.timeout) as runner:
            problem = read_problem(formula, settings, runner)
            # A few rows are validated faster by the solver than by compiling a circuit.
            problem.optional_compile_timeout = 0
            problem.require_solution()
            request = Request(spec, problem, settings.batch, settings.call_timeout, settings.seed)
            adapter = build_adapter(request)
            # With `repeats`, a failed call is retried once. These calls are not scored, so that adds no bias.
            handle = replace(build_sampler_handle("test", request, adapter, settings), is_deterministic=True)
            if handle.is_rate_limited:
                return None
            comparison = create_standalone_comparison(problem.dimensions, handle, problem.get_feature_function())
            session = Session(runner, SharedValue(comparison), derive_seed(settings.seed, "verification"), math.inf)
            call_count = min(_get_call_count(settings), max(1, settings.max_samples // handle.batch_size))
            seeds = session.generate_call_seeds(handle, min(call_count, session.count_remaining_calls()))
            is_conditioned = adapter.supports_conditioning and settings.method != "output"
            tasks = [
                (seeds[start : start + _CALLS_PER_TASK], is_conditioned)
                for start in range(0, len(seeds), _CALLS_PER_TASK)
            ]
            return hashlib.sha256(b"".join(session.map_tasks(_hash_calls, tasks))).hexdigest()
    except SamplerCheckError:
        return None


def _get_call_count(settings: Settings) -> int:
    """A change to a fraction `epsilon` of the calls alters none of this many with probability at most `delta`."""
    call_count = math.ceil(math.log(settings.delta) / math.log1p(-settings.epsilon))
    return min(max(call_count, _MIN_CALL_COUNT), _MAX_CALL_COUNT)


def _hash_calls(client: SamplerClient, seeds: list[int], is_conditioned: bool) -> bytes:
    handle, output_hash = client.comparison.test, hashlib.sha256()
    for seed in seeds:
        rows = client.draw_raw_call(handle, (), seed)
        output_hash.update(rows.tobytes())
        if is_conditioned and (subcube := _choose_prefix(rows[handle.support.contains_rows(rows)], seed)):
            output_hash.update(client.draw_raw_call(handle, subcube, seed).tobytes())
    return output_hash.digest()


def _choose_prefix(valid_rows: Rows, seed: int) -> Subcube:
    """A nonempty proper prefix of a random row, as the SUBCOND estimators query; empty if there is none."""
    row_count, dimensions = valid_rows.shape
    if row_count == 0 or dimensions < 2:
        return ()
    generator = np.random.default_rng(derive_seed(seed, "prefix"))
    prefix = valid_rows[generator.integers(row_count), : generator.integers(1, dimensions)]
    return tuple(column if value else -column for column, value in enumerate(prefix, 1))


def _get_installed_version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "not installed"
