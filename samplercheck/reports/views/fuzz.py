"""The view of a `fuzz` record."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from samplercheck.core.formatting import format_path_argument
from samplercheck.records.fuzz import Find, FuzzRecord
from samplercheck.reports import number_format
from samplercheck.reports.conclusion import describe_witness
from samplercheck.reports.document import BlankLine, Block, Document, Heading, Notes, Paragraph, Preformatted
from samplercheck.reports.renderers.terminal import TerminalRenderer, escape_control_characters
from samplercheck.reports.reproduction_command import format_run_command
from samplercheck.reports.sampler_notes import is_reimplementation
from samplercheck.reports.views.explain import describe_witness_evidence
from samplercheck.reports.views.tv import describe_invalid_example


def set_formula_path(record: FuzzRecord, path: str) -> FuzzRecord:
    """Return `record`, which must have a find, with the file of its formula and the command that reproduces it."""
    find = record.find
    assert find is not None
    audit = record.audit and replace(record.audit, formula=replace(record.audit.formula, path=path))
    if defective_call := find.failed_call or find.invalid_example:
        arguments = ["samplercheck", "sample", format_path_argument(path)]
        arguments += ["--sampler", record.test.spec, "--count", str(find.batch)]
        command: str | None = shlex.join([*arguments, "--call-seed", str(defective_call.call_seed)])
    else:
        assert audit is not None
        command = format_run_command(audit)
    return replace(record, find=replace(find, path=path, command=command), audit=audit)


def render_fuzz_text(record: FuzzRecord) -> str:
    blocks = _build_find_blocks(record, record.find) if record.find else _build_no_find_blocks(record)
    notes = Notes([escape_control_characters(note) for note in _list_notes(record)])
    return TerminalRenderer().render_document(Document([*blocks, BlankLine(), notes]))


def _build_find_blocks(record: FuzzRecord, find: Find) -> Iterator[Block]:
    predicate = {
        "distance": f"is further than {record.max_tv:g} from its target",
        "invalid row": "returns an invalid row",
        "ignored unit clauses": "ignores unit clauses",
        "crash": "fails",
    }[find.kind]
    size = _format_size(find.variables, find.clauses)
    yield Heading(escape_control_characters(f"{record.test.spec} {predicate} on a formula of {size}"), "bold red")
    yield BlankLine()
    yield from _build_audit_blocks(record, "Output distance: ")
    if example := find.invalid_example:
        yield Paragraph(" ".join(map(str, example.literals)), label="Invalid row: ")
        yield Paragraph(describe_invalid_example(example), is_indented=True)
    if call := find.failed_call:
        yield Paragraph(escape_control_characters(f"it {call.reason} (seed {call.call_seed})"), label="Failed call: ")
        yield Preformatted([f"  | {escape_control_characters(line)}" for line in call.log.splitlines()])
    yield BlankLine()
    if find.path is None:
        yield Preformatted(find.dimacs.splitlines())
    else:
        lines = [f"Wrote {find.path}. Reproduce with:", f"  {find.command}"]
        yield Preformatted([escape_control_characters(line) for line in lines])


def _build_no_find_blocks(record: FuzzRecord) -> Iterator[Block]:
    headline = f"No formula was found on which {record.test.spec} is further than {record.max_tv:g} from its target"
    yield Heading(escape_control_characters(headline), "bold")
    yield BlankLine()
    yield from _build_audit_blocks(record, "Output distance on the most promising formula: ")


def _build_audit_blocks(record: FuzzRecord, label: str) -> Iterator[Block]:
    audit = record.audit
    if audit is None or audit.output is None:
        return
    interval = number_format.format_distance_interval(audit.output)
    confidence = number_format.format_percentage(audit.output.confidence)
    solutions = number_format.format_solution_count(audit.formula.log2_solutions)
    evidence = f"{confidence} interval, from {audit.output.samples:,} fresh samples in calls of {audit.test.batch}"
    yield Paragraph(interval, label=label)
    yield Paragraph(f"{evidence}; {solutions}.", is_indented=True)
    if audit.witness:
        yield Paragraph(describe_witness(audit.witness), label="Witness: ")
        yield Paragraph(describe_witness_evidence(audit.witness), is_indented=True)
    elif record.find and record.find.kind == "distance":
        yield Paragraph("No witness: no short subcube was shown to have the wrong share.")


def _list_notes(record: FuzzRecord) -> Iterator[str]:
    find = record.find
    if find:
        origin = f"The formula is of the family {find.family!r}"
        if (find.original_variables, find.original_clauses) != (find.variables, find.clauses):
            origin += f", shrunk from {_format_size(find.original_variables, find.original_clauses)}"
        yield f"{origin}."
    else:
        if record.stopped == "timeout":
            yield "The time limit (--timeout) ended the search before its budget."
        yield f"Families tried: {', '.join(record.families)}. Other formulas may show a bias."
        if not record.features:
            yield "Only plain clauses were tried. If the sampler supports more: --features weights,xors,projection."
    yield from record.notes
    if record.audit and record.audit.output:
        yield from filter(None, [record.audit.output.note, record.audit.test.note])
    if is_reimplementation(record.test):
        yield f"{record.test.spec.partition(':')[0]}: samplercheck's own implementation."
    samples, duration = number_format.format_count(record.samples), number_format.format_duration(record.seconds)
    yield f"{record.formulas:,} formulas, {samples} samples, {duration}. Seed {record.seed}."


def _format_size(variable_count: int, clause_count: int) -> str:
    variables = "1 variable" if variable_count == 1 else f"{variable_count} variables"
    clauses = "1 clause" if clause_count == 1 else f"{clause_count} clauses"
    return f"{variables} and {clauses}"
