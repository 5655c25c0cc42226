"""Reads the DIMACS CNF dialects that docs/formats.md lists."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from samplercheck.cnf.formats.dimacs_declarations import resembles_declaration
from samplercheck.cnf.formats.dimacs_weights import DimacsLineError, WeightTable, is_number
from samplercheck.cnf.formula import CnfFormula, Literals
from samplercheck.core.errors import InputError
from samplercheck.core.integer_parser import IntegerParseError, ParsedIntegers, scan_integers

MAX_VARIABLES = 10_000_000
MAX_CLAUSES = 50_000_000
MAX_KEYWORD_BYTES = 2**26

_KEYWORD_LINE = re.compile(r"\n[^\S\n]*+([^-+0-9\s][^\n]*)")
_LIMITED_LINES = re.compile(r"(?:\n[^\S\n]*+(?:[xwvp]|c[^\S\n]++(?:ind|p|t|weights)\b)[^\n]*+)++", re.IGNORECASE)
_COMMENT = re.compile(r"c(?!\s+(?:ind|p|t|weights)\b)", re.IGNORECASE)
_CONTENT = re.compile(r"\n[^\S\n]*+(?:[-+]?[1-9]|[xw][^\S\n]*+-?[0-9]|vp\b)", re.IGNORECASE)
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_NAME = re.compile(r"c\s+([0-9]{1,9})\$?\s+(\S.*)", re.IGNORECASE)
_HEADER_FIELD_COUNTS = {"cnf": (2, 3), "wcnf": (2,), "pcnf": (2, 3), "pwcnf": (2, 3), "wpcnf": (2, 3)}
_TASKS = ("mc", "wmc", "pmc", "pwmc", "wpmc")

VariableSelector = Callable[[int, Mapping[int, str]], Literals]
"""Maps a formula's variable count and names to the sampling set that replaces its own."""


class Header(NamedTuple):
    kind: str
    variable_count: int
    clause_count: int
    sampling_set_size: int | None
    line_number: int


def parse_dimacs(text: str, source: str = "formula", select_variables: VariableSelector | None = None) -> CnfFormula:
    """Parse DIMACS `text`. Raises InputError, naming `source` and the line, if it is malformed or ambiguous."""
    try:
        return DimacsParser().parse_text(text, select_variables)
    except (DimacsLineError, IntegerParseError) as error:
        raise InputError(f"{source}, {error}") from None


class DimacsParser:
    """Parses keyword lines individually, and the remaining text in bulk as clauses."""

    def __init__(self) -> None:
        self.header: Header | None = None
        self.sampling_sets: dict[str, dict[int, int]] = {}
        self.set_line_numbers: dict[str, int] = {}
        self.optional_set: dict[int, int] = {}
        self.task_line_numbers: dict[str, int] = {}
        self.xors: list[tuple[int, list[int]]] = []
        self.weights = WeightTable()
        # The line number and value count of the `c weights` line.
        self.weight_vector_line: tuple[int, int] | None = None
        self.names: dict[int, str] = {}

    def parse_text(self, text: str, select_variables: VariableSelector | None) -> CnfFormula:
        text = "\n" + text
        _check_keyword_bytes(text)
        body = self._parse_keyword_lines(text)
        if self.header is None:
            raise DimacsLineError(1, "no 'p cnf VARIABLES CLAUSES' header, so this is not a DIMACS CNF file")
        self._check_declarations(self.header)
        variable_count = self.header.variable_count
        clauses = self._parse_clauses(body, self.header)
        sampling_set = self._build_sampling_set(variable_count)
        weights = self._compute_column_weights(sampling_set, is_default_weight_one="w" in self.header.kind)
        self._check_sampling_set_size(self.header, len(sampling_set))
        self._check_tasks(is_projected=len(sampling_set) < variable_count, is_weighted=weights is not None)
        self._check_optional_set(self.header, sampling_set)
        names = {variable: name for variable, name in self.names.items() if 1 <= variable <= variable_count}
        if select_variables:
            sampling_set = select_variables(variable_count, names)
            weights = self._compute_column_weights(sampling_set, is_default_weight_one="w" in self.header.kind)
        xors, contradictions = self._simplify_xors()
        return CnfFormula(
            variable_count,
            np.append(clauses, np.array(contradictions, np.int32)),
            sampling_set,
            xors,
            weights,
            names,
        )

    def _parse_keyword_lines(self, text: str) -> str:
        """Parse the keyword lines and comments, and return the clause text, with line numbers preserved."""
        clause_parts = []
        position = line_number = 0
        end = len(text)
        for match in _KEYWORD_LINE.finditer(text):
            clause_parts.append(text[position : match.start() + 1])
            line_number += clause_parts[-1].count("\n")
            position = match.end()
            if match[1].startswith(("%", "\x1a")):
                if match[1].startswith("%") and _has_content(text, position):
                    raise DimacsLineError(
                        line_number, "% ends a formula, and more of it follows. A comment starts with c"
                    )
                end = position
                break
            if _COMMENT.match(match[1]) and not resembles_declaration(match[1]):
                if name_match := _NAME.fullmatch(match[1].rstrip()):
                    self.names.setdefault(int(name_match[1]), name_match[2])
            else:
                self._parse_keyword_line(match[1].rstrip(), line_number)
        return "".join([*clause_parts, text[position:end]])[1:]

    def _parse_keyword_line(self, text: str, line_number: int) -> None:
        match text.lower().split():
            case ["p", *fields]:
                self._parse_header(fields, line_number)
            case ["c", "ind", "v", *tokens] | ["c", "ind", *tokens] if tokens and _INTEGER.match(tokens[0]):
                self._parse_sampling_line("c ind", tokens, line_number)
            case ["c", "p", "show", *tokens]:
                self._parse_sampling_line("c p show", tokens, line_number)
            case ["c", "p", "optshow", *tokens]:
                self.optional_set |= dict.fromkeys(_parse_terminated_integers(tokens, line_number), line_number)
            case ["c", "t", task] if task in _TASKS:
                self.task_line_numbers.setdefault(task, line_number)
            case ["vp", *tokens]:
                self._parse_sampling_line("vp", tokens, line_number)
            case ["w", *tokens]:
                self._parse_weight_line("w", tokens, line_number)
            case ["c", "p", "weight", *tokens]:
                self._parse_weight_line("c p weight", tokens, line_number)
            case ["c", "weights", *tokens] if tokens and is_number(tokens[0]):
                self.weight_vector_line = (line_number, len(tokens))
                for index, token in enumerate(tokens):
                    self.weights.add_weight((index // 2 + 1) * (-1) ** index, token, line_number, "c weights")
            case [first_token, *_] if first_token.startswith("c"):
                if resembles_declaration(text):
                    raise DimacsLineError(
                        line_number,
                        f"{text[:40]!r} resembles a sampling set or a weight. Write 'c ind 1 2 0' or "
                        "'c p weight 1 0.9 0', without punctuation; if it is a comment, start it with 'c c'",
                    )
            case [first_token, *_] if first_token.startswith("x"):
                self.xors.append((line_number, _parse_terminated_integers(text[1:].split(), line_number)))
            case _:
                raise DimacsLineError(
                    line_number, f"{text[:40]!r} is not a clause, a comment (c) or a p, w, x or vp line"
                )

    def _parse_header(self, fields: list[str], line_number: int) -> None:
        kind = fields[0] if fields else ""
        numbers = _parse_integers(fields[1:], line_number)
        if kind == "wcnf" and len(numbers) == 3:
            raise DimacsLineError(
                line_number, "this is a MaxSAT header; its clause weights define no distribution to sample"
            )
        if len(numbers) not in _HEADER_FIELD_COUNTS.get(kind, ()) or min(numbers) < 0:
            raise DimacsLineError(line_number, "expected the header 'p cnf VARIABLES CLAUSES'")
        if numbers[0] > MAX_VARIABLES or numbers[1] > MAX_CLAUSES:
            raise DimacsLineError(
                line_number, f"the limits are {MAX_VARIABLES:,} variables and {MAX_CLAUSES:,} clauses"
            )
        if self.header and self.header[:2] != (kind, numbers[0]):
            raise DimacsLineError(line_number, f"this header disagrees with the one on line {self.header.line_number}")
        sampling_set_size = numbers[2] if len(numbers) == 3 else None
        if self.header is None:
            self.header = Header(kind, numbers[0], numbers[1], sampling_set_size, line_number)

    def _parse_sampling_line(self, keyword: str, tokens: list[str], line_number: int) -> None:
        self.set_line_numbers.setdefault(keyword, line_number)
        members = self.sampling_sets.setdefault(keyword, {})
        for variable in _parse_terminated_integers(tokens, line_number):
            if variable < 0:
                raise DimacsLineError(line_number, f"a sampling set lists variables, and {variable} is negative")
            members.setdefault(variable, line_number)

    def _parse_weight_line(self, keyword: str, tokens: list[str], line_number: int) -> None:
        if len(tokens) < 2 or tokens[2:] not in ([], ["0"]):
            raise DimacsLineError(line_number, f"expected '{keyword} LITERAL WEIGHT 0', with one real weight")
        self.weights.add_weight(_parse_integers(tokens[:1], line_number)[0], tokens[1], line_number, keyword)

    def _check_declarations(self, header: Header) -> None:
        if header.kind == "wcnf" and not self.weights.literal_weights:
            raise DimacsLineError(
                header.line_number, "'p wcnf' with no weight lines may be MaxSAT; if it is not, write 'p cnf'"
            )
        if self.weight_vector_line and self.weight_vector_line[1] != 2 * header.variable_count:
            raise DimacsLineError(
                self.weight_vector_line[0], f"'c weights' needs {2 * header.variable_count} values, two a variable"
            )
        occurrences = [(literal, weight.line_number) for literal, weight in self.weights.literal_weights.items()]
        occurrences += [occurrence for members in self.sampling_sets.values() for occurrence in members.items()]
        occurrences += self.optional_set.items()
        occurrences += [(literal, line_number) for line_number, xor in self.xors for literal in xor]
        for literal, line_number in occurrences:
            if abs(literal) > header.variable_count:
                raise _build_range_error(line_number, literal, header.variable_count)

    def _check_sampling_set_size(self, header: Header, size: int) -> None:
        """A `vp` line may come last, so a truncated file can have every clause and no sampling set."""
        declared_size = header.sampling_set_size
        if self.sampling_sets:
            if declared_size not in (None, size):
                raise DimacsLineError(
                    header.line_number,
                    f"the header declares {declared_size:,} sampled variables, and the file lists {size:,}",
                )
        elif declared_size not in (None, 0, size) or (declared_size is None and "p" in header.kind):
            raise DimacsLineError(
                header.line_number, "the header declares a projection, and no 'vp' or 'c p show' line gives it"
            )

    def _check_tasks(self, *, is_projected: bool, is_weighted: bool) -> None:
        for task, line_number in self.task_line_numbers.items():
            if is_projected and "p" not in task:
                keyword, set_line_number = next(iter(self.set_line_numbers.items()))
                raise DimacsLineError(
                    line_number,
                    f"'c t {task}' declares no projection, but '{keyword}' on line {set_line_number} gives a "
                    f"sampling set. Write 'c t p{task}', or remove the sampling set",
                )
            if is_weighted and "w" not in task:
                raise DimacsLineError(
                    line_number,
                    f"'c t {task}' declares no weights, but the file has weight lines. "
                    f"Write 'c t {task.replace('mc', 'wmc')}', or remove the weights",
                )

    def _check_optional_set(self, header: Header, sampling_set: Literals) -> None:
        """Ganak counts the weights of `c p optshow` variables, and samplers ignore those outside the sampling set."""
        if not self.optional_set:
            return
        sampled = set(sampling_set.tolist())
        if not sampled <= self.optional_set.keys():
            raise DimacsLineError(min(self.optional_set.values()), "'c p optshow' must include the whole sampling set")
        for variable, line_number in self.optional_set.items():
            if variable in sampled:
                continue
            false_weight, true_weight = self.weights.compute_probabilities(
                variable, is_default_weight_one="w" in header.kind
            )
            if false_weight != true_weight:
                raise DimacsLineError(
                    line_number,
                    f"variable {variable} has weights, and is in 'c p optshow' but not in the sampling set, so "
                    "programs disagree on whether they count. Add it to 'c p show', or remove its weights",
                )

    def _parse_clauses(self, body: str, header: Header) -> Literals:
        # Text pasted from a page or a spreadsheet often has no-break spaces.
        parsed = scan_integers(body.replace("\xa0", " ").encode())
        literals = parsed.values
        is_out_of_range = np.abs(literals) > header.variable_count
        if is_out_of_range.any():
            index = int(is_out_of_range.argmax())
            raise _build_range_error(parsed.get_line_number(index), literals[index], header.variable_count)
        is_empty_clause = (literals == 0) & (np.append(np.int32(0), literals[:-1]) == 0)
        if is_empty_clause.any():
            index = int(is_empty_clause.argmax())
            raise DimacsLineError(
                parsed.get_line_number(index), "this 0 ends an empty clause, so the formula is unsatisfiable"
            )
        clauses = np.append(literals, np.int32(0)) if literals[-1:].any() else literals
        if (clause_count := np.count_nonzero(clauses == 0) + len(self.xors)) < header.clause_count:
            raise _describe_missing_clauses(parsed, header, int(clause_count))
        return clauses

    def _build_sampling_set(self, variable_count: int) -> Literals:
        if not self.sampling_sets:
            return np.arange(1, variable_count + 1, dtype=np.int32)
        (first_keyword, members), *other_sets = self.sampling_sets.items()
        for keyword, other_members in other_sets:
            if other_members.keys() != members.keys():
                raise DimacsLineError(
                    self.set_line_numbers[keyword], f"'{keyword}' and '{first_keyword}' give different sampling sets"
                )
        return np.array(list(members), np.int32)

    def _simplify_xors(self) -> tuple[tuple[tuple[int, ...], ...], list[int]]:
        """Return the XORs with repeated variables cancelled, and contradictory clauses for any that reduces to
        false.
        """
        xors, contradictions = [], []
        for line_number, literals in self.xors:
            if not literals:
                raise DimacsLineError(line_number, "this XOR is empty, so the formula is unsatisfiable")
            odd_variables: set[int] = set()
            for literal in literals:
                odd_variables ^= {abs(literal)}
            negation_parity = sum(literal < 0 for literal in literals) % 2
            if odd_variables:
                first_variable, *other_variables = sorted(odd_variables)
                xors.append((-first_variable if negation_parity else first_variable, *other_variables))
            elif not negation_parity:
                contradictions += [literals[0], 0, -literals[0], 0]
        return tuple(xors), contradictions

    def _compute_column_weights(self, sampling_set: Literals, *, is_default_weight_one: bool) -> np.ndarray | None:
        if not self.weights.literal_weights:
            return None
        has_weight = np.isin(sampling_set, [abs(literal) for literal in self.weights.literal_weights])
        weights = np.full((len(sampling_set) if has_weight.any() else 0, 2), 0.5)
        for column in np.flatnonzero(has_weight):
            weights[column] = self.weights.compute_probabilities(
                int(sampling_set[column]), is_default_weight_one=is_default_weight_one
            )
        return weights if (weights != 0.5).any() else None


def _check_keyword_bytes(text: str) -> None:
    """Enforce MAX_KEYWORD_BYTES before any line is parsed. One match covers a whole run of consecutive lines."""
    if len(text) <= MAX_KEYWORD_BYTES:
        return
    byte_count = 0
    for match in _LIMITED_LINES.finditer(text):
        start, end = match.span()
        byte_count += end - start - text.count("\n", start, end)
        if byte_count > MAX_KEYWORD_BYTES:
            raise DimacsLineError(
                text.count("\n", 0, end),
                f"XORs, weights and sampling sets exceed their limit, {MAX_KEYWORD_BYTES >> 20} MiB",
            )


def _has_content(text: str, position: int) -> bool:
    """Whether a clause, an XOR, a weight or a sampling set follows `position`."""
    if _CONTENT.search(text, position):
        return True
    return any(resembles_declaration(match[1]) for match in _KEYWORD_LINE.finditer(text, position))


def _describe_missing_clauses(parsed: ParsedIntegers, header: Header, clause_count: int) -> DimacsLineError:
    shortfall = f"the file has only {clause_count:,} of the header's {header.clause_count:,} clauses"
    line_ends = parsed.line_starts[1:][np.diff(parsed.line_starts) > 0] - 1
    unterminated_ends = line_ends[parsed.values[line_ends] != 0]
    if len(unterminated_ends):
        return DimacsLineError(
            parsed.get_line_number(unterminated_ends[0]),
            f"this line does not end in 0, and {shortfall}. Is the 0 missing, or the file truncated?",
        )
    return DimacsLineError(
        header.line_number, f"{shortfall}, so it may be truncated. If it is complete, set the count to {clause_count}"
    )


def _parse_integers(tokens: list[str], line_number: int) -> list[int]:
    for token in tokens:
        if not _INTEGER.fullmatch(token):
            raise DimacsLineError(line_number, f"expected a whole number, found {token[:40]!r}")
    return [int(token) for token in tokens]


def _parse_terminated_integers(tokens: list[str], line_number: int) -> list[int]:
    """Parse the integers of a line whose terminating 0 is optional."""
    numbers = _parse_integers(tokens, line_number)
    if 0 in numbers[:-1]:
        raise DimacsLineError(line_number, "numbers follow the 0 that ends this line")
    return [number for number in numbers if number]


def _build_range_error(line_number: int, literal: int, variable_count: int) -> DimacsLineError:
    return DimacsLineError(
        line_number, f"variable {abs(literal)} is above the {variable_count} that the header declares"
    )
