"""Constraints on integer fields as a `Problem`: a CNF formula that is read and described in terms of the fields."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from samplercheck.core.errors import InputError
from samplercheck.core.field_layout import Field
from samplercheck.core.protocols import ExactDistribution
from samplercheck.core.subcube import Rows, Subcube
from samplercheck.fields.condition_parser import convert_to_term, parse_condition, split_conditions
from samplercheck.fields.conditions import Condition, Event
from samplercheck.fields.encoded_constraints import EncodedConstraints, WeightedTerm
from samplercheck.fields.smt_script import SmtScript, scan_script
from samplercheck.fields.subcube_conditions import SubcubeDescriber, convert_subcube
from samplercheck.problems.base import Fault, Problem, Violation
from samplercheck.problems.cnf import CnfProblem
from samplercheck.problems.fields_input import FieldInput
from samplercheck.records.fields import FieldHistogram
from samplercheck.runtime.task_runner import TaskRunner

if TYPE_CHECKING:
    from samplercheck.stats.proportion import ProportionTestResult
    from samplercheck.stats.sample_split import SampleSplit


class FieldProblem(CnfProblem):
    """The modules that need Z3 or scipy are imported on first use, so that other audits do not load them."""

    kind_name = "a set of constraints on fields"
    plural_kind_name = "constraints on fields"
    condition_name = "added assertion"
    boolean_skip_reason = "it is for Boolean variables, not fields"
    constraints: EncodedConstraints

    def __init__(
        self,
        script: SmtScript,
        sha256: str,
        sampled_names: Sequence[str],
        runner: TaskRunner,
        compile_timeout: float,
        fields: Mapping[str, Field] | None = None,
        terms: Sequence[WeightedTerm] = (),
    ) -> None:
        """Encode `script` on `runner`. The arguments and the exceptions are those of `encode_script`."""
        from samplercheck.fields.encoder import encode_script

        self.constraints = runner.run_task(encode_script, script, sampled_names, compile_timeout, fields, terms)
        super().__init__(script.path, sha256, self.constraints.formula, runner, compile_timeout)
        self._layout = self.constraints.layout
        self._sampled_fields = {field.name: field for field in self._layout.fields}
        self._describer = SubcubeDescriber(self.constraints)
        self.field_names = list(self._sampled_fields)

    def get_variable_names(self) -> dict[str, int]:
        return {}

    def describe_literal(self, literal: int) -> str:
        return self.describe_subcube([literal])[0]

    def describe_subcube(self, subcube: Sequence[int]) -> list[str]:
        return self._describer.describe_subcube(subcube)

    def describe_row(self, row: Rows) -> tuple[list[int], list[str]]:
        [error_index] = self._layout.decode_range_errors(row[None])
        if error_index >= 0:
            return [], [f"{self._layout.fields[error_index].name} is out of range"]
        values = self._decode_row(row)
        return [], [str(Condition(field, values[name], values[name])) for name, field in self._sampled_fields.items()]

    def format_given(self, subcube: Subcube) -> list[int] | list[str]:
        return list(map(str, convert_subcube(self.constraints, subcube)))

    def apply_given(self, given: Sequence[Any]) -> tuple[Problem, Subcube]:
        terms = [convert_to_term(text, self._sampled_fields) for text in split_conditions(given)]
        if not terms:
            return self, ()
        script = scan_script(self.constraints.script.insert_assertions(terms), self.path)
        try:
            problem = self._encode_again(script, list(self._sampled_fields), self.constraints.fields)
        except InputError as error:
            raise InputError(f"with the given conditions as its last assertions, {error}") from None
        try:
            problem.require_solution()
        except InputError:
            raise InputError("no solution satisfies all the given conditions") from None
        return problem, ()

    def parse_event(self, conditions: Sequence[Any]) -> Event:
        return tuple(parse_condition(text, self._sampled_fields) for text in split_conditions(conditions))

    def describe_event(self, event: Event) -> tuple[list[int], list[str]]:
        return [], list(map(str, event))

    def find_witness(
        self,
        runner: TaskRunner,
        samples: "SampleSplit",
        exact: ExactDistribution | None,
        delta: float,
        seed: int,
        *,
        is_brief: bool = False,
    ) -> "ProportionTestResult[Any] | None":
        from samplercheck.fields.witness_search import find_field_witness

        return runner.run_task(find_field_witness, self._layout, samples, exact, delta, seed)

    def measure_event(
        self, event: Event, samples: "SampleSplit", exact: ExactDistribution | None, delta: float, seed: int
    ) -> "ProportionTestResult[Any]":
        from samplercheck.fields.event_tests import measure_event

        return measure_event(event, self._layout, samples, exact, delta, seed)

    def build_histograms(
        self, runner: TaskRunner, samples: "SampleSplit", exact: ExactDistribution | None, delta: float, seed: int
    ) -> list[FieldHistogram]:
        from samplercheck.fields.histograms import build_histograms

        return runner.run_task(build_histograms, self._layout, samples, exact, delta, seed)

    def find_violation(self, row: Rows) -> Violation | None:
        from samplercheck.fields.smt_parser import find_violated_term

        [error_index] = self._layout.decode_range_errors(row[None])
        if error_index >= 0:
            field = self._layout.fields[error_index]
            bounds = self._describer.find_bounds(field) if field.sort == "Int" else (field.minimum, field.maximum)
            return Violation(None, f"the range of {field.name}, {' to '.join(map(field.format_value, bounds))}")
        description = find_violated_term(self.constraints.script, self._decode_row(row))
        return Violation(None, description or "the constraints, for every value of the fields that are not sampled")

    def get_alternative_skip_reason(self, fault: Fault) -> str | None:
        if fault == "projection" and len(self._sampled_fields) == len(self.constraints.fields):
            return "every field is sampled"
        return super().get_alternative_skip_reason(fault)

    def build_sampler_input(self) -> FieldInput:  # type: ignore[override]
        return FieldInput(self.constraints, self.column_map)

    def align_with_reference(self, reference: Problem) -> tuple[Problem, Problem]:
        """Encode both again, with integers wide enough for either and with the weighted terms of both."""
        if not isinstance(reference, FieldProblem):
            raise InputError(f"{self.path} is {self.kind_name} and {reference.path} is {reference.kind_name}")
        if unshared_names := self._sampled_fields.keys() ^ reference._sampled_fields.keys():
            raise InputError(
                f"{self.path} and {reference.path} need the same sampled fields, "
                f"but only one has {min(unshared_names)}. Select the common ones with --sampling-set"
            )
        shared_fields = {}
        for name, field in self._sampled_fields.items():
            other = reference._sampled_fields[name]
            if field.sort != other.sort or (field.sort == "BitVec" and field.width != other.width):
                raise InputError(f"the field {name} has different sorts in {self.path} and {reference.path}")
            shared_fields[name] = _merge_fields(field, other)
        terms = list(
            {term.expansion: term for term in (*reference.constraints.terms, *self.constraints.terms)}.values()
        )
        test, ref = (
            problem._encode_again(
                problem.constraints.script, list(shared_fields), problem.constraints.fields | shared_fields, terms
            )
            for problem in (self, reference)
        )
        if test.constraints.terms != ref.constraints.terms:
            raise InputError(f"the weights of {self.path} and {reference.path} could not be matched; simplify them")
        return test, ref

    def save_failed_input(self, directory: Path, subcube: Subcube) -> list[str]:
        input_path = directory / "input.smt2"
        input_path.write_bytes(self.build_sampler_input().render_file(subcube))
        if list(self._sampled_fields) == list(self.constraints.fields):
            return [str(input_path)]
        return [str(input_path), f"--sampling-set={','.join(self._sampled_fields)}"]

    def _decode_row(self, row: Rows) -> dict[str, int]:
        return {
            name: int(self._layout.decode_field(row[None], field)[0]) for name, field in self._sampled_fields.items()
        }

    def _encode_again(
        self, script: SmtScript, names: list[str], fields: Mapping[str, Field], terms: Sequence[WeightedTerm] = ()
    ) -> "FieldProblem":
        return FieldProblem(script, self.sha256, names, self._runner, self._compile_timeout, fields, terms)


def _merge_fields(field: Field, other: Field) -> Field:
    """Return a field that holds the values of both, which have one sort."""
    is_signed = field.is_signed or other.is_signed
    if field.sort == "Int":
        width = max(item.width + (is_signed and not item.is_signed) for item in (field, other))
        return replace(field, width=width, is_signed=is_signed)
    return replace(field, is_signed=is_signed, has_fixed_sign=field.has_fixed_sign and other.has_fixed_sign)
