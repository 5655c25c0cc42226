"""`file:PATH`, or samples in memory. Blocks of consecutive rows, in a random order, are treated as calls."""

import hashlib
import math
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samplercheck.core.errors import InputError, SampleFormatError
from samplercheck.core.seeds import derive_seed
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.problems.base import Problem
from samplercheck.samplers.adapter import About, Adapter, Request
from samplercheck.samplers.formats.parsers import ParsedSamples
from samplercheck.samplers.formats.reader import ReadOptions, read_samples
from samplercheck.samplers.formats.selections import list_configuration_files
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.samplers.spec_files import compute_content_version, require_file, resolve_path
from samplercheck.samplers.user.row_blocking import Arrangement, Arranger, DependentRowsError
from samplercheck.session.errors import SamplerCallError
from samplercheck.stats.dependence import serial_dependence

_OPTION_CHOICES = {
    "format": ("indexed", "quicksampler", "features"),
    "unknown": ("ignore",),
    "unlisted": ("false", "computed"),
    "radix": ("2", "8", "10", "16"),
}
_MAX_IGNORED_REPEAT_COUNT = 7
"""Without repeats, rows of a non-uniform target count as deduplicated if an exact sampler would have more."""
_MAX_IMPUTED_ROW_FACTOR = 4
_MAX_LEADING_ROW_COUNT = 100_000
_MIN_EXPECTED_COLLISION_COUNT = 14
"""If this many collisions are expected, independent rows have none with probability below 1e-6."""


class _Options(NamedTuple):
    name: str
    """The path as the user gave it, or the display name of samples in memory."""
    shuffle: bool | None = None
    reading: ReadOptions = ReadOptions()


class RecordedSamples(Adapter):
    about = About("Samples recorded earlier; output distance only", ising=True)
    options = ("shuffle", "format", "count", "unknown", "unlisted", "radix")
    is_deterministic = True
    supports_conditioning = False

    @classmethod
    def list_files(cls, spec: SamplerSpec) -> list[Path]:
        if spec.source:
            return []
        name = _parse_spec(spec).name
        path = resolve_path(name)
        return list_configuration_files(path) if os.path.isdir(path) else [require_file(name)]  # noqa: PTH112

    @classmethod
    def resolve_spec_paths(cls, spec: SamplerSpec, directory: Path) -> SamplerSpec:
        name, options = spec.split_subject()
        if not name or spec.source:
            return spec
        return spec.replace_options(options.parse_options(None), str(resolve_path(name, directory)))

    def __init__(self, request: Request) -> None:
        self._path, shuffle, read_options = _parse_spec(request.spec)
        self._spec = request.spec
        self._is_in_memory = request.spec.source is not None
        problem = request.problem
        generator = np.random.default_rng(derive_seed(request.seed, "recording"))
        source = request.spec.source.value if request.spec.source else resolve_path(self._path)
        parsed, is_valid = self._read_rows(source, problem, read_options, generator)
        if self._is_in_memory:
            self.version = f"sha256:{hashlib.sha256(np.packbits(parsed.rows).tobytes()).hexdigest()[:12]}"
        else:
            self.version = compute_content_version(self.list_files(request.spec))
        self._notes = list(parsed.notes)
        self._record_invalid_rows(parsed, is_valid)
        arrangement = self._arrange_rows(parsed, is_valid, problem, shuffle, generator)
        self.upper_bound_refusal = arrangement.upper_bound_refusal
        self.batch = self._choose_batch_size(request.batch, arrangement)
        self.recorded_call_count = len(arrangement.indices) // self.batch
        blocks = np.packbits(parsed.rows, axis=1)[arrangement.indices[: self.recorded_call_count * self.batch]]
        self._blocks = generator.permutation(blocks.reshape(self.recorded_call_count, self.batch, blocks.shape[1]))
        self.leading_rows = np.packbits(parsed.rows[:_MAX_LEADING_ROW_COUNT], axis=1)
        self._column_count = problem.dimensions
        summary = f"{self._path} is scored in {self.recorded_call_count:,} blocks of {self.batch:,}"
        self.note = " ".join([f"{summary}, which are assumed to be independent.", *self._notes, *arrangement.notes])

    def draw(self, subcube: Subcube, count: int, seed: int) -> Rows:
        if seed > len(self._blocks):
            raise SamplerCallError(f"has only {len(self._blocks):,} blocks", is_permanent=True)
        return np.unpackbits(self._blocks[seed - 1], axis=1, count=self._column_count).view(np.bool_)

    def _read_rows(
        self, source: object, problem: Problem, options: ReadOptions, generator: np.random.Generator
    ) -> tuple[ParsedSamples, Rows]:
        """Return the samples of `source`, and a mask of the rows that are solutions."""
        try:
            parsed = read_samples(source, problem, options, generator)
        except SampleFormatError as error:
            raise InputError(f"{self._path} does not hold samples of {problem.path}: {error}") from None
        line_format = None if options.format == "features" else options.format
        if not len(parsed.rows):
            raise InputError(f"{self._path} holds no samples")
        if line_format and not parsed.has_number_prefix:
            raise InputError(f"format={line_format} is for lines of the form NUMBER: BITS, and {self._path} has none")
        is_valid = problem.get_support().contains_rows(parsed.rows)
        if line_format == "quicksampler":
            if not is_valid.any():
                raise InputError(f"none of the {len(is_valid):,} candidates in {self._path} is a solution")
            note = f"Of QuickSampler's {len(is_valid):,} candidates, the {is_valid.sum():,} solutions are kept."
            return parsed.select_rows(is_valid)._replace(notes=(note,)), is_valid[is_valid]
        if parsed.has_number_prefix and not line_format and not is_valid.all():
            raise InputError(
                f"{np.count_nonzero(~is_valid):,} of the {len(is_valid):,} rows of {self._path} violate "
                f"{problem.path}, and lines of the form NUMBER: BITS have two meanings.\n"
                f"Use {self._format_spec_with('format', 'indexed')} if every row "
                "is a sample, or format=quicksampler if they are QuickSampler's candidates, to keep only the solutions."
            )
        return parsed, is_valid

    def _record_invalid_rows(self, parsed: ParsedSamples, is_valid: Rows) -> None:
        self.invalid_row_count = int(np.count_nonzero(~is_valid))
        if not self.invalid_row_count:
            return
        row_index = int(is_valid.argmin())
        line_number = None if parsed.line_numbers is None else int(parsed.line_numbers[row_index])
        self.first_invalid_row = line_number, parsed.rows[row_index].copy()
        if parsed.file_names:
            self._notes.append(f"Its first invalid configuration is {parsed.file_names[row_index]}.")
        if parsed.is_positional and 2 * self.invalid_row_count > len(is_valid):
            self._notes.append(
                "Most rows violate the formula, so the column order may be wrong: columns without names must follow "
                "the variables' numbers, or the sampling set. A header with names fixes the order."
            )

    def _arrange_rows(
        self,
        parsed: ParsedSamples,
        is_valid: Rows,
        problem: Problem,
        shuffle: bool | None,
        generator: np.random.Generator,
    ) -> Arrangement:
        """Order the rows into blocks. `shuffle` is the user's option; if it is None, sorted rows are detected."""
        rows = parsed.rows
        labels = serial_dependence.compute_row_labels(rows)
        log2_solution_count = problem.get_log2_solution_count()
        solution_count = math.inf
        if log2_solution_count is not None and log2_solution_count <= 60:
            solution_count = round(2**log2_solution_count)
        # Deduplication moves a distribution towards uniform, so a lower bound survives it only for a uniform target.
        has_repeats = labels.max() + 1 < len(rows)
        if (
            not has_repeats
            and not problem.is_uniform
            and (arrangement := self._impute_repeats(rows, problem, generator))
        ):
            return arrangement
        arranger = Arranger(rows, labels, is_valid, solution_count)
        if (
            shuffle
            or parsed.has_multiplicities
            or (shuffle is None and self._is_reordered(rows, labels, problem, solution_count))
        ):
            return arranger.arrange_shuffled(generator)
        try:
            return arranger.arrange_in_order(parsed.round_size, problem.compute_order_features, generator)
        except DependentRowsError:
            raise InputError(
                f"the rows of {self._path} change along the file, so its blocks are not independent.\nIf independent "
                f"samples were sorted or grouped, {self._format_shuffle_advice()}. If this is a chain, record more; "
                "if several chains, write them one after another."
            ) from None

    def _impute_repeats(self, rows: Rows, problem: Problem, generator: np.random.Generator) -> Arrangement | None:
        """Arrange distinct `rows` with imputed repeats. Return None if an exact sampler would have had hardly any."""
        # Imported here, because scipy.optimize is slow to import.
        from samplercheck.samplers.user import repeat_imputation

        distribution = problem.try_compile_distribution()
        if distribution is None:
            return None
        probabilities = np.exp(distribution.compute_log_probabilities(rows))
        if repeat_imputation.count_expected_repeats(probabilities) <= _MAX_IGNORED_REPEAT_COUNT:
            return None
        try:
            counts = repeat_imputation.impute_counts(probabilities, generator)
        except repeat_imputation.ExhaustedSupportError:
            raise InputError(
                f"no row of {self._path} repeats, and its rows hold over 99.9% of the probability. It is a listing, or "
                "repeats were removed; either hides how often each was drawn. Keep the repeats, or add a count column."
            ) from None
        scored_count = min(int(counts.sum()), _MAX_IMPUTED_ROW_FACTOR * len(rows))
        draws = generator.choice(counts.sum(), scored_count, replace=False)
        note = (
            "No row repeats, so it is assumed to be one run without replacement, or with repeats removed; "
            f"{counts.sum() - len(rows):,} repeats were imputed as an exact sampler would draw them."
        )
        indices = np.searchsorted(np.cumsum(counts), draws, side="right")
        return Arrangement(indices, 1, 1, [note], "its repeats were removed, and had to be imputed")

    def _format_shuffle_advice(self) -> str:
        return "shuffle the rows" if self._is_in_memory else f"use {self._format_spec_with('shuffle', 'yes')}"

    def _format_spec_with(self, key: str, value: str) -> str:
        """Return the user's spec with one option set, so that advice keeps the other options."""
        has_options = self._spec.argument_text != self._path
        options = self._spec.split_subject()[1].parse_options(self.options) if has_options else {}
        return str(self._spec.replace_options(options | {key: value}, self._path))

    def _choose_batch_size(self, requested_size: int | None, arrangement: Arrangement) -> int:
        row_count = len(arrangement.indices)
        block_length = arrangement.block_length
        if not requested_size:
            return max(block_length, row_count // serial_dependence.MAX_BLOCK_COUNT // block_length * block_length)
        if requested_size > row_count:
            raise InputError(f"--batch is {requested_size:,}, and {self._path} has {row_count:,} rows to score")
        if requested_size < block_length:
            raise InputError(
                f"--batch is {requested_size:,}, and {self._path} needs blocks of {block_length:,} rows or more"
            )
        if requested_size % arrangement.alignment:
            raise InputError(
                f"--batch is {requested_size:,}, and {self._path} needs a multiple of {arrangement.alignment:,}"
            )
        return requested_size

    def _is_reordered(
        self, rows: Rows, labels: serial_dependence.RowLabels, problem: Problem, solution_count: float
    ) -> bool:
        if serial_dependence.is_sorted(rows) or serial_dependence.is_sorted(rows[:, np.argsort(problem.variables)]):
            return True
        if not serial_dependence.is_grouped(labels):
            return False
        # A chain that had visited this many solutions would have revisited one.
        if _is_collision_expected(int(labels.max()) + 1, solution_count):
            return True
        raise InputError(
            f"in {self._path} equal rows always stand together. If they were grouped afterwards, "
            f"{self._format_shuffle_advice()}. If this is the order in which they were drawn, use file:PATH,shuffle=no."
        )


def _parse_spec(spec: SamplerSpec) -> _Options:
    """Return the path and the options. An omitted option is None."""
    if spec.source or (spec.argument_text and os.path.exists(resolve_path(spec.argument_text))):  # noqa: PTH110
        return _Options(spec.argument_text)
    name, option_spec = spec.split_subject()
    if not name:
        raise InputError("file: needs the path of the samples, as in file:samples.txt")
    options = option_spec.parse_options(RecordedSamples.options)
    for key, choices in _OPTION_CHOICES.items():
        if key in options:
            options[key] = options[key].lower()
            if options[key] not in choices:
                raise InputError(f"in {spec}, {key} must be {' or '.join(choices)}")
    radix = int(options["radix"]) if "radix" in options else None
    read_options = ReadOptions(
        options.get("format"), options.get("count"), options.get("unknown"), options.get("unlisted"), radix
    )
    return _Options(name, spec.parse_boolean_option(options, "shuffle"), read_options)


def _is_collision_expected(row_count: int, solution_count: float) -> bool:
    """Return whether `row_count` independent samples of `solution_count` solutions almost surely have a duplicate."""
    return math.comb(row_count, 2) > _MIN_EXPECTED_COLLISION_COUNT * solution_count
