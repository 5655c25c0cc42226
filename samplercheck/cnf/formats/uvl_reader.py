"""Reads the Boolean level of the Universal Variability Language. Importing this module requires the extra `uvl`."""

import heapq
import itertools
import re
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from antlr4 import DFA, CommonTokenStream, InputStream, LexerATNSimulator, PredictionContextCache, PredictionMode
from antlr4.error.ErrorListener import ErrorListener
from uvl.UVLCustomLexer import UVLCustomLexer
from uvl.UVLPythonParser import UVLPythonParser

from samplercheck.cnf.clause_encoder import ClauseEncoder, Expression, Operation
from samplercheck.cnf.formats.uvl_lines import PlainClause, UvlLineError, extract_plain_clauses
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.core.literal_syntax import remove_quotes

MAX_COUNTER_SIZE = 500_000
"""The limit on the sum, over all groups, of size times bound, which is proportional to the size of their encoding."""
_MAX_LABEL_LENGTH = 200
_UNBOUNDED_GROUPS = ("mandatory", "optional")
_STRING_OR_COMMENT = re.compile(
    r"""(?P<key>[{,]\s*+(?!constraint\b)\w++[ \t]++)(?:"[^"\n]*"|'[^'\n]*')"""
    r"""|(?P<string>"[^"\n]*"|'[^'\n]*')|//[^\n]*|/\*.*?(?:\*/|(?P<unterminated>\Z))""",
    re.DOTALL,
)
_CARDINALITY = re.compile(r"\[([0-9]{1,9})(?:\.\.([0-9]{1,9}|\*))?\]")


class _RaisingErrorListener(ErrorListener):
    """Raises at the first syntax error. By default ANTLR skips or inserts tokens and continues."""

    def syntaxError(self, recognizer: Any, symbol: Any, line: int, column: int, message: str, error: Any) -> None:
        advice = ""
        if symbol and symbol.text.isalpha() and f"'{symbol.text}'" in UVLPythonParser.literalNames:
            advice = f'. {symbol.text} is a keyword; as a feature name, write "{symbol.text}"'
        raise UvlLineError(line, f"invalid UVL syntax or indentation: {message[:_MAX_LABEL_LENGTH]}{advice}")


class _UvlLexer(UVLCustomLexer):
    """The library's lexer, for input without leading white space.

    The grammar's only predicate is then constant, so ANTLR can cache its start state instead of computing it for each
    token, which would take most of the parsing time.
    """

    def __init__(self, stream: InputStream) -> None:
        super().__init__(stream)
        automata = [DFA(state, index) for index, state in enumerate(self.atn.decisionToState)]
        self._interp = _CachingLexerSimulator(self, self.atn, automata, PredictionContextCache())

    def atStartOfInput(self) -> bool:
        return False


class _CachingLexerSimulator(LexerATNSimulator):
    def computeStartState(self, stream: InputStream, state: Any) -> Any:
        configurations = super().computeStartState(stream, state)
        configurations.hasSemanticContext = False
        return configurations


def parse_uvl(text: str, source: str) -> CnfFormula:
    """Return the formula of the feature model `text`.

    The features, numbered in file order, are the named variables and the sampling set. They determine the others.

    Raises:
        InputError: `text` is malformed, has imports, or exceeds the Boolean level. The message names `source`.
    """
    try:
        lines = [line.rstrip() for line in _STRING_OR_COMMENT.sub(_remove_ignored_text, text).split("\n")]
        lines, plain_clauses = extract_plain_clauses(lines)
        return _ModelEncoder(lines).encode_model(_parse_syntax_tree(lines), plain_clauses)
    except UvlLineError as error:
        raise InputError(f"{source}, {error}") from None
    except RecursionError:
        raise InputError(f"{source}: the feature tree or a constraint is nested too deeply") from None


def _remove_ignored_text(match: re.Match[str]) -> str:
    """Remove a comment or an attribute's string value, preserving line numbers.

    The library extends a block comment to the last `*/` of the file, and rejects FeatureIDE's double-quoted values.
    """
    if match["unterminated"] is not None:
        raise UvlLineError(match.string.count("\n", 0, match.start()) + 1, "this comment has no closing */")
    return match["key"] or match["string"] or "\n" * match[0].count("\n") or " "


def _parse_syntax_tree(lines: list[str]) -> Any:
    if not any(lines):
        raise UvlLineError(1, "the file has no 'features' section")
    lexer = _UvlLexer(InputStream("\n".join(lines).strip() + "\n"))
    # The grammar allows no blank line before `namespace`, so the input starts at the first line with content.
    lexer.line = next(number for number, line in enumerate(lines, 1) if line)
    parser = UVLPythonParser(CommonTokenStream(lexer))
    for recognizer in (lexer, parser):
        recognizer.removeErrorListeners()
        recognizer.addErrorListener(_RaisingErrorListener())
    # Full-context prediction is many times slower, and this grammar does not need it.
    parser._interp.predictionMode = PredictionMode.SLL
    return parser.featureModel()


class _ModelEncoder:
    """Converts a syntax tree to clauses. Each `node` is a context object of `UVLPythonParser`."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._variables: dict[str, int] = {}
        self._groups: list[tuple[str, Any]] = []
        self._constraints: list[Any] = []

    def encode_model(self, model: Any, plain_clauses: Sequence[PlainClause]) -> CnfFormula:
        if model.imports() and (import_lines := model.imports().importLine()):
            names = ", ".join(line.reference(0).getText() for line in import_lines)
            raise _create_error(model.imports(), f"imports are not supported ({names}). Compose one file from them")
        if not model.features():
            raise UvlLineError(1, "the file has no 'features' section")
        root = model.features().feature()
        self._collect_feature(root)
        if model.constraints():
            self._constraints += [line.constraint() for line in model.constraints().constraintLine()]
        _check_counter_size([group for _, group in self._groups])
        encoder = ClauseEncoder(len(self._variables))
        encoder.add_expression(1, f"{_get_name(root)} is the root feature")
        for parent_name, group in self._groups:
            self._encode_group(encoder, parent_name, group)
        for constraint in heapq.merge(self._constraints, plain_clauses, key=_get_line_number):
            if isinstance(constraint, PlainClause):
                literals = [sign * self._get_variable(name, constraint) for sign, name in constraint.list_literals()]
                encoder.add_expression(Operation("or", literals), _format_label(constraint.text))
            else:
                encoder.add_expression(self._build_expression(constraint), _get_source_text(constraint))
        return CnfFormula(
            encoder.variable_count,
            np.fromiter(itertools.chain.from_iterable([*clause, 0] for clause in encoder.clauses), np.int32),
            np.arange(1, len(self._variables) + 1, dtype=np.int32),
            names={variable: name for name, variable in self._variables.items()},
            clause_labels=tuple(encoder.labels),
        )

    def _collect_feature(self, node: Any) -> None:
        name = _get_name(node)
        if node.featureType() and (feature_type := node.featureType().getText()) != "Boolean":
            raise _create_level_error(node, f"the {feature_type} feature {name}")
        if node.featureCardinality():
            raise _create_level_error(node, f"the feature cardinality of {name}")
        if name in self._variables:
            raise _create_error(node, f"the feature {name} is declared twice")
        self._variables[name] = len(self._variables) + 1
        if node.attributes():
            self._collect_constraint_attributes(node.attributes())
        self._validate_indentation(node.group())
        for group in node.group():
            self._groups.append((name, group))
            children = group.groupSpec().feature()
            self._validate_indentation(children)
            for child in children:
                self._collect_feature(child)

    def _collect_constraint_attributes(self, node: Any) -> None:
        if isinstance(node, UVLPythonParser.ConstraintContext):
            self._constraints.append(node)
            return
        for child in getattr(node, "children", None) or ():
            self._collect_constraint_attributes(child)

    def _validate_indentation(self, siblings: Sequence[Any]) -> None:
        """The library assigns a line that is indented between two levels to the outer one, without an error."""
        lines = [self._lines[node.start.line - 1].expandtabs() for node in siblings]
        widths = [len(line) - len(line.lstrip()) for line in lines]
        for node, width in zip(siblings, widths, strict=True):
            if width != widths[0]:
                raise _create_error(node, f"the indentation differs from that of line {siblings[0].start.line}")

    def _encode_group(self, encoder: ClauseEncoder, parent_name: str, group: Any) -> None:
        parent, keyword = self._variables[parent_name], group.start.text
        child_names = [_get_name(child) for child in group.groupSpec().feature()]
        children = [self._variables[name] for name in child_names]
        for name, child in zip(child_names, children, strict=True):
            encoder.add_expression(Operation("or", [-child, parent]), f"{name} requires its parent {parent_name}")
            if keyword == "mandatory":
                encoder.add_expression(Operation("or", [-parent, child]), f"{name} is mandatory under {parent_name}")
        if keyword in _UNBOUNDED_GROUPS:
            return
        minimum, maximum = _parse_group_bounds(group, len(children))
        label = _format_label(f"the {keyword} group of {parent_name}: {', '.join(child_names)}")
        encoder.add_cardinality(parent, children, minimum, maximum, label)

    def _get_variable(self, name: str, node: Any) -> int:
        if name not in self._variables:
            suggestion = suggest_close_match(name, list(self._variables))
            raise _create_error(node, f"the constraint uses {name}, which is not a feature.{suggestion}")
        return self._variables[name]

    def _build_expression(self, node: Any) -> Expression:
        match node:
            case UVLPythonParser.LiteralConstraintContext():
                return self._get_variable(_get_name(node), node)
            case UVLPythonParser.ParenthesisConstraintContext():
                return self._build_expression(node.constraint())
            case UVLPythonParser.NotConstraintContext():
                return Operation("not", [self._build_expression(node.constraint())])
            case UVLPythonParser.AndConstraintContext():
                return self._build_chain("and", node)
            case UVLPythonParser.OrConstraintContext():
                return self._build_chain("or", node)
            case UVLPythonParser.ImplicationConstraintContext():
                premise, conclusion = map(self._build_expression, node.constraint())
                return Operation("or", [Operation("not", [premise]), conclusion])
            case UVLPythonParser.EquivalenceConstraintContext():
                return Operation("iff", [self._build_expression(operand) for operand in node.constraint()])
        raise _create_level_error(node, f"the comparison {_get_source_text(node)}")

    def _build_chain(self, operator: Literal["and", "or"], node: Any) -> Operation:
        """Flatten a left-associative chain iteratively, because it can have thousands of operands."""
        chain_type, operands = type(node), []
        while isinstance(node, chain_type):
            node, right = node.constraint()
            operands.append(right)
        return Operation(operator, [self._build_expression(operand) for operand in [node, *reversed(operands)]])


def _parse_group_bounds(group: Any, child_count: int) -> tuple[int, int]:
    keyword = group.start.text
    if keyword in ("or", "alternative"):
        return 1, child_count if keyword == "or" else 1
    match = _CARDINALITY.fullmatch(keyword)
    if match is None:
        raise _create_error(group, f"expected a cardinality such as [2], [1..3] or [1..*], found {keyword[:40]}")
    minimum = int(match[1])
    maximum = max(minimum, child_count) if match[2] == "*" else int(match[2] or minimum)
    if minimum > maximum:
        raise _create_error(group, f"the minimum of the cardinality {keyword} exceeds its maximum")
    return minimum, maximum


def _check_counter_size(groups: Sequence[Any]) -> None:
    """Enforce MAX_COUNTER_SIZE before any group is encoded."""
    total_size = 0
    for group in groups:
        if group.start.text in _UNBOUNDED_GROUPS:
            continue
        child_count = len(group.groupSpec().feature())
        bounds = [min(bound, child_count - bound) for bound in _parse_group_bounds(group, child_count)]
        total_size += child_count * max(0, *bounds)
        if total_size > MAX_COUNTER_SIZE:
            raise _create_error(
                group, f"the groups' sizes times their bounds add up to more than the limit, {MAX_COUNTER_SIZE:,}"
            )


def _get_name(node: Any) -> str:
    return ".".join(remove_quotes(identifier.getText()) for identifier in node.reference().id_())


def _get_source_text(node: Any) -> str:
    return _format_label(node.start.getInputStream().getText(node.start.start, node.stop.stop))


def _get_line_number(node: Any) -> int:
    return node.line_number if isinstance(node, PlainClause) else node.start.line


def _format_label(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[:_MAX_LABEL_LENGTH]}..."


def _create_error(node: Any, message: str) -> UvlLineError:
    return UvlLineError(_get_line_number(node), message)


def _create_level_error(node: Any, construct: str) -> UvlLineError:
    return _create_error(node, f"{construct} is beyond the Boolean level of UVL, the only level that is supported")
