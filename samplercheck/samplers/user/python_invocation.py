"""Calls a Python sampler and converts its result to arrays. This runs in the sampler's process."""

import itertools
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from samplercheck.core.errors import InputError, SampleFormatError, suggest_close_match
from samplercheck.core.integer_parser import ParsedIntegers
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.fields.encoded_constraints import EncodedConstraints
from samplercheck.problems.sampler_input import SamplerInput
from samplercheck.runtime.worker_main import read_call_log
from samplercheck.samplers.formats.columns import Table, VariableIndex, convert_table
from samplercheck.samplers.formats.field_cells import convert_field_table
from samplercheck.samplers.formats.field_tables import build_field_table, read_row
from samplercheck.samplers.formats.objects import convert_labelled_object
from samplercheck.samplers.object_specs import is_dimod_sampler
from samplercheck.samplers.user.call_signature import has_own_model
from samplercheck.samplers.user.dimod_sampler import draw_dimod_rows, get_dimod_parameters
from samplercheck.samplers.user.keyword_arguments import (
    Parameters,
    check_call_signature,
    convert_options,
    get_keyword_parameters,
)
from samplercheck.session.errors import SamplerCallError

_MAX_GENERATOR_ROWS = 2**17
_MAX_GENERATOR_VALUES = 2**22
_MIN_SURPLUS_FACTOR = 16
_MIN_ALIASED_ROW_COUNT = 8


@dataclass
class PythonInvocation:
    """Calls the sampler that `load_sampler` returns on `sampler_input`. It is loaded at the first call."""

    load_sampler: Callable[[], Any]
    name: str
    options: Mapping[str, str]
    sampler_input: SamplerInput
    variable_names: Mapping[str, int]
    spin_labels: Sequence[object]
    """Empty for a formula."""
    _infinite_generator_kinds: set[object] = field(default_factory=set)
    """Only the first call has the cost of detecting an infinite generator."""

    def __call__(self, subcube: Subcube, count: int, seed: int) -> Rows | ParsedIntegers:
        """Return a Boolean table, or rows of integers to be parsed. Raises only InputError and SamplerCallError."""
        try:
            return self._draw_samples(subcube, count, seed)
        except (InputError, SamplerCallError, KeyboardInterrupt):
            raise
        except BaseException as error:
            frames = "".join(traceback.format_tb(error.__traceback__)[-2:])
            log = f"{read_call_log()}\n{frames}".strip("\n")
            raise SamplerCallError(f"raised {type(error).__name__}: {str(error)[:500]}", log) from error

    def _draw_samples(self, subcube: Subcube, count: int, seed: int) -> Rows | ParsedIntegers:
        sampler = self._sampler
        keywords = self._parse_keywords()
        if not is_dimod_sampler(sampler):
            return self._call_function(subcube, count, seed, keywords)
        if not self.sampler_input.supports_dimod:
            raise InputError(f"{self.name} is a dimod sampler, which samples Ising models and not formulas")
        defaults = {"num_reads": count, "seed": seed}
        defaults = {key: value for key, value in defaults.items() if key in self._dimod_parameter_names}
        fixed_spins = {abs(literal) - 1 for literal in subcube}
        labels = [label for spin, label in enumerate(self.spin_labels) if spin not in fixed_spins]
        return draw_dimod_rows(sampler, self.sampler_input.build_object(subcube), labels, seed, defaults | keywords)

    def _call_function(
        self, subcube: Subcube, count: int, seed: int, keywords: Mapping[str, object]
    ) -> Rows | ParsedIntegers:
        if not self._has_own_model:
            samples = self._sampler(self.sampler_input.build_object(subcube), count, seed, **keywords)
        elif subcube:
            raise InputError(f"{self.name} takes (count, seed), so it cannot be conditioned. Use --method output")
        else:
            samples = self._sampler(count, seed, **keywords)
        if constraints := self.sampler_input.constraints:
            return self._convert_field_samples(samples, count, constraints, is_conditioned=bool(subcube))
        column_map = self.sampler_input.get_column_map(subcube)
        names = self.variable_names
        if self.sampler_input.supports_dimod and not self._has_own_model:
            # The model that the sampler received has indices in place of labels.
            names = {str(spin): spin + 1 for spin in range(column_map.column_count)}
        try:
            if table := convert_labelled_object(samples):
                return _convert_labelled_samples(table, VariableIndex(names, column_map), seed)
        except SampleFormatError as error:
            raise SamplerCallError(f"returned bad samples: {error}") from None
        return _convert_samples(samples, count, column_map.column_count, self._infinite_generator_kinds)

    def _convert_field_samples(
        self, samples: Any, count: int, constraints: EncodedConstraints, *, is_conditioned: bool
    ) -> Rows:
        if not is_conditioned:
            _reject_aliased_rows(samples)
        try:
            if isinstance(samples, Iterator):
                # Each row is copied at once, because a generator may yield one object again with new values.
                samples = _collect_rows(
                    samples,
                    count,
                    len(constraints.layout.fields),
                    self._infinite_generator_kinds,
                    lambda row: list(read_row(row, constraints).items()),
                )
                samples = list(map(dict, samples))
            return convert_field_table(build_field_table(samples, constraints), constraints).rows
        except SampleFormatError as error:
            raise SamplerCallError(f"returned bad samples: {error}") from None

    @cached_property
    def _has_own_model(self) -> bool:
        return has_own_model(self._sampler)

    def _parse_keywords(self) -> dict[str, object]:
        """Return new objects for each call, because the sampler may mutate a list."""
        return convert_options(self.options, self._parameters)

    @cached_property
    def _sampler(self) -> Any:
        target = self.load_sampler()
        if isinstance(target, type):
            target = target()
        if not (callable(target) or is_dimod_sampler(target)):
            raise InputError(f"{self.name} must be a function of (formula, count, seed), or a dimod sampler")
        return target

    @cached_property
    def _parameters(self) -> Parameters:
        """The sampler's named parameters. Raises InputError for an option that it does not accept."""
        if not is_dimod_sampler(self._sampler):
            argument_names = ("count", "seed") if self._has_own_model else ("problem", "count", "seed")
            check_call_signature(self._sampler, self.name, argument_names, self.options)
            return get_keyword_parameters(self._sampler)
        # dimod ignores unknown keywords, or only warns, so a misspelt one would audit the defaults.
        valid_names = self._dimod_parameter_names
        for key in self.options:
            if key not in valid_names:
                raise InputError(
                    f"{type(self._sampler).__name__} has no parameter {key!r}.{suggest_close_match(key, valid_names)}"
                )
        return get_dimod_parameters(self._sampler)

    @cached_property
    def _dimod_parameter_names(self) -> set[str]:
        return {*(getattr(self._sampler, "parameters", None) or ()), *get_dimod_parameters(self._sampler)}


def _convert_labelled_samples(table: Table, index: VariableIndex, seed: int) -> Rows:
    samples = convert_table(table, index)
    if samples.is_given is not None and not samples.is_given.all():
        raise SampleFormatError(f"variable {index.layout.sampling_set[samples.is_given.argmin()]} is missing")
    return np.random.default_rng(seed).permutation(samples.rows) if samples.has_multiplicities else samples.rows


def _reject_aliased_rows(samples: Any) -> None:
    """Raise SamplerCallError for a list of references to one mutable object, which holds only its last values."""
    if not isinstance(samples, list) or len(samples) < _MIN_ALIASED_ROW_COUNT or len(set(map(id, samples))) > 1:
        return
    if hasattr(samples[0], "__dict__") and not isinstance(samples[0], Mapping | int):
        raise SamplerCallError(
            f"returned the same {type(samples[0]).__name__} object {len(samples)} times, so only its last values "
            "remain. Yield it after each draw, or return copies",
            is_permanent=True,
        )


def _create_iterator(values: Any, samples: Any) -> Any:
    """Iterate over `values`, which is `samples` or one of its rows."""
    # A mapping would give its keys alone, which can be misread as literals, or for samples without their repeats.
    if isinstance(values, Mapping):
        raise SamplerCallError(f"returned the mapping {values!r:.80}. Return a list of rows, each like [1, -2, 3]")
    try:
        return iter(values)
    except TypeError:
        raise _create_type_error(samples) from None


def _create_type_error(samples: Any) -> SamplerCallError:
    return SamplerCallError(f"returned {samples!r:.80}, and not rows of signed literals or of Booleans")


def _collect_rows(
    samples: Any, count: int, column_count: int, infinite_kinds: set[object], copy_row: Callable[[Any], list[Any]]
) -> list[list[Any]]:
    """Return all rows, because a prefix can be biased by their order; of an infinite iterator, the first `count`."""
    iterator = map(copy_row, _create_iterator(samples, samples))
    if isinstance(samples, Sized):
        return list(iterator)
    generator_kind = getattr(samples, "gi_code", type(samples))
    if generator_kind in infinite_kinds:
        return list(itertools.islice(iterator, count))
    max_row_count = min(_MAX_GENERATOR_ROWS, _MAX_GENERATOR_VALUES // max(1, column_count))
    max_row_count = max(max_row_count, _MIN_SURPLUS_FACTOR * count)
    rows = list(itertools.islice(iterator, max_row_count + 1))
    if len(rows) <= max_row_count:
        return rows
    if rows[0] != rows[-1] and rows in (sorted(rows), sorted(rows, reverse=True)):
        raise SamplerCallError(
            f"yielded more than {max_row_count:,} rows in sorted order for count={count}, so no random subset can be "
            "drawn. Yield `count` rows",
            is_permanent=True,
        )
    infinite_kinds.add(generator_kind)
    return rows[:count]


def _convert_samples(samples: Any, count: int, column_count: int, infinite_kinds: set[object]) -> Rows | ParsedIntegers:
    if isinstance(samples, np.ndarray) and samples.dtype == np.bool_ and samples.shape[1:] == (column_count,):
        return np.asarray(samples)
    if isinstance(samples, np.ndarray) and samples.ndim == 0:
        raise _create_type_error(samples)
    rows = _collect_rows(samples, count, column_count, infinite_kinds, lambda row: list(_create_iterator(row, samples)))
    if empty_count := sum(not row for row in rows):
        if not column_count and empty_count == len(rows):
            return np.zeros((len(rows), 0), np.bool_)
        total_text = "" if empty_count == len(rows) else f" among {len(rows)}"
        raise SamplerCallError(
            f"returned {empty_count} empty rows{total_text}; each row must assign {column_count} variables"
        )
    try:
        values = np.array([*itertools.chain.from_iterable(rows)], ndmin=1)
    except (TypeError, ValueError):
        raise _create_type_error(samples) from None
    if values.ndim != 1 or values.dtype.kind not in "biuf" or (values.astype(np.int32) != values).any():
        raise _create_type_error(samples)
    if values.dtype != np.bool_:
        return ParsedIntegers(values.astype(np.int32), np.cumsum([0, *map(len, rows)]))
    if len(set(map(len, rows))) > 1:
        raise SamplerCallError(f"returned rows of Booleans that do not all have {column_count} values")
    return values.reshape(len(rows), -1)
