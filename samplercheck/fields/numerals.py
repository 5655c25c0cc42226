"""Parses integers as simulators, solvers and spreadsheets print them."""

import re
from decimal import Decimal
from typing import NamedTuple

_MAX_EXACT_FLOAT = 2**53
_MAX_LENGTH = 2000
_RADIXES = {"x": 16, "h": 16, "d": 10, "o": 8, "b": 2}
_DIGITS = r"(?P<digits>[0-9a-f][0-9a-f_]*)"
_BARE = re.compile(rf"(?P<sign>[-+]?){_DIGITS}")
_PREFIXED = re.compile(rf"(?P<sign>[-+]?)[0#](?P<radix>[xob]){_DIGITS}")
_VERILOG = re.compile(rf"(?P<sign>[-+]?)(?P<size>[1-9]\d{{0,3}})?\s*'(?P<signed>s?)(?P<radix>[hdob])\s*{_DIGITS}")
_SMT_BIT_VECTOR = re.compile(r"\(_\s+bv(\d+)\s+\d+\)")
_SMT_NEGATIVE = re.compile(r"\(-\s+(\d+)\)")
# 1.000 could be one or a thousand, and 1.23457E+11 has lost digits.
_WHOLE_FLOAT = re.compile(r"[-+]?\d+[.,](?:00?|0{4,})|[-+]?\d\.\d{15,}e[-+]\d\d")


class Numeral(NamedTuple):
    value: int
    is_pattern: bool = False
    """True if the notation is that of a bit-vector's content, as in 0xfb, and so says nothing about the sign."""
    sign_width: int = 0
    """The size of a signed Verilog literal, such as 8'shfb."""

    @property
    def signed_value(self) -> int:
        is_negative = self.sign_width and self.value >> self.sign_width - 1 == 1
        return self.value - (1 << self.sign_width) if is_negative else self.value


def parse_numeral(text: str, radix: int = 10) -> Numeral | None:
    """Return the integer that `text` denotes, or None. `radix` applies to digits without a prefix."""
    text = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    if len(text) > _MAX_LENGTH:
        return None
    # Under radix 16, 0b1 is 0xb1.
    if (match := _BARE.fullmatch(text)) and (value := _parse_digits(match, radix)) is not None:
        return Numeral(value, is_pattern=radix != 10 and value >= 0)
    if match := _PREFIXED.fullmatch(text) or _VERILOG.fullmatch(text):
        value, size = _parse_digits(match, _RADIXES[match["radix"]]), int(match.groupdict().get("size") or 0)
        if value is None or (size and abs(value) >> size):
            return None
        return Numeral(value, value >= 0, size if match.groupdict().get("signed") else 0)
    if match := _SMT_BIT_VECTOR.fullmatch(text):
        return Numeral(int(match[1]), is_pattern=True)
    if match := _SMT_NEGATIVE.fullmatch(text):
        return Numeral(-int(match[1]))
    if radix == 10 and _WHOLE_FLOAT.fullmatch(text):
        number = Decimal(text.replace(",", "."))
        if abs(number) < _MAX_EXACT_FLOAT and number == int(number):
            return Numeral(int(number))
    return None


def _parse_digits(match: re.Match[str], radix: int) -> int | None:
    digits = match["digits"].replace("_", "")
    # `int` would accept the prefix 0b under radix 2.
    return int(match["sign"] + digits, radix) if int(max(digits), 16) < radix else None
