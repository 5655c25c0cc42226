"""Parses the conditions of `--given` and `--witness`. It accepts the text of every `Condition`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from samplercheck.core.boolean_parser import parse_boolean
from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.core.field_layout import Field
from samplercheck.fields.conditions import PLAIN_NAME, Condition
from samplercheck.fields.numerals import parse_numeral
from samplercheck.fields.smt_script import is_single_term

_NAME = rf"\|[^|]*\||{PLAIN_NAME.pattern}"
_VALUE = r"[-+]?[\w#']+"
_QUANTITY = rf"(?P<field>{_NAME})(?:\s*-\s*(?P<subtrahend>{_NAME}))?(?:(?:\s+mod\s+|\s*%\s*)(?P<modulus>{_VALUE}))?"
_CONDITION = re.compile(
    rf"(?P<negation>not\s+|!\s*|-(?=\D))?(?:(?P<lower>{_VALUE})\s*(?P<lower_relation><=?)\s*(?=.*<))?{_QUANTITY}"
    rf"(?:\s*(?P<relation>[<>!=]=|[<>=])\s*(?P<operand>{_NAME}|{_VALUE}))?"
)
_SEPARATOR = re.compile(r"\|[^|]*\||(?P<parenthesis>[()])|(?P<separator>,|&&|\sand\s)")
_OFFSETS = {"=": (0, 0), "==": (0, 0), "!=": (0, 0), "<": (None, -1), "<=": (None, 0), ">": (1, None), ">=": (0, None)}


def split_conditions(conditions: object) -> list[str]:
    """Split a string, or each string of a list, at commas and `and`. Raises InputError for another type."""
    items = list(conditions) if isinstance(conditions, Iterable) and not isinstance(conditions, str) else [conditions]
    if isinstance(conditions, Mapping):
        items = [f"|{name}| = {value}" for name, value in conditions.items()]
    parts = []
    for item in items:
        if not isinstance(item, str):
            raise InputError(f"a condition on fields is a string such as 'level = 16', not {item!r:.40}")
        depth = start = 0
        for match in _SEPARATOR.finditer(item):
            depth += (match[0] == "(") - (match[0] == ")")
            if match["separator"] and not depth:
                parts.append(item[start : match.start()])
                start = match.end()
        parts.append(item[start:])
    return [part.strip() for part in parts if part.strip()]


def convert_to_term(text: str, fields: Mapping[str, Field]) -> str:
    """Return the SMT-LIB term of a condition. Text in parentheses is already one."""
    return text if text.startswith("(") and is_single_term(text) else parse_condition(text, fields).render_term()


def parse_condition(text: str, fields: Mapping[str, Field]) -> Condition:
    """Return the condition `text` on `fields`. Raises InputError if it is malformed or names another field."""
    syntax_error = InputError(
        f"{text[:80]!r} is not a condition. Write such as 'level = 16', '4 <= level <= 7', 'a < b', 'b - a >= 8' or "
        "'base mod 4 = 0', and separate several by commas"
    )
    match = _CONDITION.fullmatch(f"|{text}|" if text in fields else text)
    # A minus sign negates a Boolean, but `-a > 3` is not `not a > 3`.
    if not match or (match["negation"] == "-" and match["relation"]):
        raise syntax_error

    def find_field(token: str) -> Field:
        name = token.strip("|")
        if name not in fields:
            raise InputError(
                f"in {text[:80]!r}, {name[:60]} is not a sampled field.{suggest_close_match(name, fields)}"
            )
        return fields[name]

    def parse_value(token: str) -> int:
        if (boolean := parse_boolean(token)) is not None:
            return int(boolean)
        if (numeral := parse_numeral(token)) is None:
            raise syntax_error
        is_signed_pattern = numeral.is_pattern and field.sort == "BitVec" and field.is_signed and is_plain
        if is_signed_pattern and field.maximum < numeral.value < 1 << field.width:
            return numeral.value - (1 << field.width)
        return numeral.signed_value

    field = find_field(match["field"])
    is_plain = not match["subtrahend"] and not match["modulus"]
    subtrahend = find_field(match["subtrahend"]) if match["subtrahend"] else None
    modulus = parse_value(match["modulus"]) if match["modulus"] else None
    relation, operand = match["relation"], match["operand"]
    if relation is None and is_plain and field.width == 1:
        relation, operand = "!=", "0"
    if relation is None or (modulus is not None and (modulus < 2 or subtrahend)):
        raise syntax_error
    is_name = re.fullmatch(_NAME, operand) and (operand in fields or parse_boolean(operand) is None)
    if is_name and (not is_plain or match["lower"]):
        raise syntax_error
    value, subtrahend = (0, find_field(operand)) if is_name else (parse_value(operand), subtrahend)
    lower, upper = (None if offset is None else value + offset for offset in _OFFSETS[relation])
    condition = Condition(field, lower, upper, subtrahend, modulus)
    if match["lower"]:
        if lower is not None:
            raise syntax_error
        condition = replace(condition, lower=parse_value(match["lower"]) + (match["lower_relation"] == "<"))
    return condition.negate() if (relation == "!=") != bool(match["negation"]) else condition
