"""The job types of a batch: their keys and their execution."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from samplercheck.audit.batch.config_names import restore_config_names
from samplercheck.audit.batch.verification import compute_code_identity, compute_output_digest, requires_verification
from samplercheck.audit.explain import explain
from samplercheck.audit.ising import ising_divergences
from samplercheck.audit.tv import tv
from samplercheck.audit.workers import open_task_runner
from samplercheck.config.formulas import ProblemSource
from samplercheck.config.samplers import ConfiguredSampler
from samplercheck.core.errors import InputError, SamplerCheckError
from samplercheck.core.files import read_bytes, write_output
from samplercheck.engine.methods import MARGINAL_DISTANCE, MEAN_MARGINAL_DISTANCE, METHODS
from samplercheck.records.batch import JobFailure
from samplercheck.records.ising import IsingResult
from samplercheck.records.progress import ProgressCallback
from samplercheck.records.settings import Options, Settings
from samplercheck.records.tv import TvRecord
from samplercheck.runtime.executor import Executor
from samplercheck.samplers.registry import compute_fingerprint

COMMANDS: dict[str, Callable[..., TvRecord]] = {"tv": tv, "explain": explain}

DigestFunction = Callable[[ProblemSource], str]
OutputDigestCache = dict[tuple[ProblemSource, ConfiguredSampler, Settings], str | None]


class JobContext(NamedTuple):
    """The resources and defaults that a job runs with."""

    executor: Executor
    output_directory: Path
    """Generated formulas are written under it."""
    seed: int
    """The default for a job without a seed."""
    get_digest: DigestFunction
    """Returns the content digest that an input had at the start of the batch."""
    thread_count: int = 1
    progress: ProgressCallback | None = None


@dataclass(frozen=True)
class TvJob:
    """One `tv` or `explain` audit of `test` against `ref`."""

    formula: ProblemSource
    test: ConfiguredSampler
    ref: ConfiguredSampler
    ref_formula: ProblemSource | None
    options: Mapping[str, Any]
    command: str = "tv"
    label: str | None = None
    delta_share_count: int = 1
    """The job runs at the delta of `options` divided by this."""

    @property
    def sources(self) -> list[ProblemSource]:
        return [self.formula, self.ref_formula] if self.ref_formula else [self.formula]

    @property
    def samplers(self) -> list[ConfiguredSampler]:
        return [self.test, self.ref]

    @property
    def requires_verification(self) -> bool:
        """Whether `compute_key` can return the same key although a sampler has changed."""
        return any(requires_verification(sampler.spec) for sampler in self.samplers)

    def __str__(self) -> str:
        ref = f"{self.ref.name} of {self.ref_formula.name}" if self.ref_formula else self.ref.name
        return f"{self.test.name} against {ref} on {self.formula.name}{_format_options(self.options)}"

    def count_intervals(self) -> int:
        """Return the largest number of distances that the result can have."""
        method = METHODS[self.options.get("method", Settings.method)]
        return len({*method.distance_names, MARGINAL_DISTANCE, MEAN_MARGINAL_DISTANCE})

    def create_failure(self, error: str, exit_code: int) -> JobFailure:
        return JobFailure(str(self), error, exit_code, self.formula.name, self.test.name)

    def compute_key(self, seed: int, get_digest: DigestFunction) -> str:
        """Hash all inputs that the result depends on. `seed` is the default if `options` has none."""
        samplers = [(sampler.name, sampler.fingerprint) for sampler in self.samplers]
        return _hash_identity(
            self.command,
            # Without this option, `explain` computes its budget from the call size.
            self.command == "explain" and "max_samples" in self.options,
            [(source.name, get_digest(source)) for source in self.sources],
            samplers,
            asdict(self._build_settings(seed)),
        )

    def run(self, context: JobContext) -> TvRecord:
        """Run the audit. Raises InputError if a formula or sampler file changed after the key was computed."""
        settings = self._build_settings(context.seed)
        formula, *ref_formulas = (
            materialize_source(source, context.output_directory, context.executor, settings) for source in self.sources
        )
        options = {**self.options, "seed": settings.seed, "delta": settings.delta}
        if ref_formulas:
            options["ref_formula"] = ref_formulas[0]
        record = COMMANDS[self.command](
            formula,
            str(self.test.spec),
            ref=str(self.ref.spec),
            executor=context.executor,
            progress=context.progress,
            **options,
        )
        for source, source_info in zip(self.sources, filter(None, (record.formula, record.ref_formula)), strict=True):
            _require_unchanged(source.name, source.file is None or source_info.sha256 == context.get_digest(source))
        for sampler in self.samplers:
            _require_unchanged(sampler.name, compute_fingerprint(sampler.spec) == sampler.fingerprint)
        if record.ref_formula and self.ref_formula:
            record = replace(record, ref_formula=replace(record.ref_formula, path=self.ref_formula.name))
        return restore_config_names(record, self.formula.name, self.test.name, self.ref.name)

    def compute_output_digests(self, context: JobContext, cache: OutputDigestCache) -> list[str] | None:
        """One digest for each sampler that requires verification, or None if one cannot be computed.

        `cache` shares the digests between jobs that differ only in their seed or their other sampler.
        """
        settings = replace(self._build_settings(context.seed), seed=context.seed)
        digests = []
        for source, sampler in ((self.formula, self.test), (self.ref_formula or self.formula, self.ref)):
            if not requires_verification(sampler.spec):
                continue
            cache_key = source, sampler, settings
            if cache_key not in cache:
                try:
                    formula = materialize_source(source, context.output_directory, context.executor, settings)
                except SamplerCheckError:
                    return None
                cache[cache_key] = compute_output_digest(formula, sampler.spec, settings, context.executor)
            if (digest := cache[cache_key]) is None:
                return None
            digests.append(digest)
        return digests

    def _build_settings(self, seed: int) -> Settings:
        default_method = "output" if self.command == "explain" else None
        settings = Settings.from_options(cast(Options, {"seed": seed, "method": default_method, **self.options}))
        return replace(settings, delta=settings.delta / self.delta_share_count)


@dataclass(frozen=True)
class IsingJob:
    """Divergences between two Ising models."""

    nu: ProblemSource
    mu: ProblemSource
    options: Mapping[str, Any]
    label: None = None

    @property
    def sources(self) -> list[ProblemSource]:
        return [self.nu, self.mu]

    @property
    def samplers(self) -> list[ConfiguredSampler]:
        return []

    @property
    def requires_verification(self) -> bool:
        return False

    def __str__(self) -> str:
        return f"{self.nu.name} against {self.mu.name}{_format_options(self.options)}"

    def create_failure(self, error: str, exit_code: int) -> JobFailure:
        return JobFailure(str(self), error, exit_code)

    def compute_key(self, seed: int, get_digest: DigestFunction) -> str:
        models = [(source.name, get_digest(source)) for source in self.sources]
        return _hash_identity("ising", models, {"seed": seed, **self.options})

    def compute_output_digests(self, context: JobContext, cache: OutputDigestCache) -> list[str] | None:
        return []

    def run(self, context: JobContext) -> IsingResult:
        files = [(source.name, read_bytes(cast(Path, source.origin))) for source in self.sources]
        with open_task_runner(context.executor, None, float("inf")) as runner:
            record = runner.run_task(
                _compute_ising_result, files, {"seed": context.seed, "jobs": context.thread_count, **self.options}
            )
        for source, source_info in zip(self.sources, (record.nu, record.mu), strict=True):
            _require_unchanged(source.name, source_info.sha256 == context.get_digest(source))
        return replace(record, nu=replace(record.nu, path=self.nu.name), mu=replace(record.mu, path=self.mu.name))


BatchJob = TvJob | IsingJob


def compute_content_digest(source: ProblemSource) -> str:
    """Return the SHA-256 of a file, or an empty string for a generated formula, which its name identifies.

    An unreadable file gets a placeholder, so that its jobs fail and the rest of the batch runs.
    """
    try:
        return hashlib.sha256(read_bytes(source.file)).hexdigest() if source.file else ""
    except InputError:
        return "unreadable"


def materialize_source(source: ProblemSource, directory: Path, executor: Executor, settings: Settings) -> Path:
    """Return the path of `source`. A generated formula is first written under `directory`."""
    if isinstance(source.origin, Path):
        return source.origin
    path = directory / source.name
    path.parent.mkdir(exist_ok=True)
    with open_task_runner(executor, None, settings.timeout) as runner:
        write_output(path, runner.run_task(source.origin.generate_dimacs, settings.compile_timeout))
    return path


def _compute_ising_result(files: list[tuple[str, bytes]], options: dict[str, Any]) -> IsingResult:
    """Run `ising_divergences` on (name, content) pairs, because a worker may not share the client's file system."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        paths = [Path(temporary_directory, str(index), Path(name).name) for index, (name, _) in enumerate(files)]
        for path, (_, content) in zip(paths, files, strict=True):
            path.parent.mkdir()
            path.write_bytes(content)
        try:
            return ising_divergences(paths[0], paths[1], **options)
        except InputError as error:
            message = str(error).replace(str(paths[0]), files[0][0]).replace(str(paths[1]), files[1][0])
            raise InputError(message) from None


def _require_unchanged(name: str, is_unchanged: bool) -> None:
    if not is_unchanged:
        raise InputError(f"{name} changed while the batch ran; run the batch again")


def _hash_identity(*identity: Any) -> str:
    return hashlib.sha256(json.dumps([compute_code_identity(), *identity], sort_keys=True).encode()).hexdigest()[:32]


def _format_options(options: Mapping[str, Any]) -> str:
    parts = [
        f"{name.replace('_', '-')} {' '.join(value) if isinstance(value, tuple) else value}"
        for name, value in options.items()
    ]
    return f" ({', '.join(parts)})" if parts else ""
