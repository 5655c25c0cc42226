"""Parses the Boolean values of sampler specs and YAML files."""

_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DIGITS = {"1": True, "0": False}


def parse_boolean(text: str, *, allow_digits: bool = False) -> bool | None:
    """Parse true/false, yes/no or on/off in any case, and with `allow_digits` 1/0. Return None for other text."""
    if allow_digits and text in _DIGITS:
        return _DIGITS[text]
    return _WORDS.get(text.lower())
