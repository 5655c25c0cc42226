"""Distinguishes a misspelt sampling set or weight line from a comment, so that it is not silently ignored."""

import re

_SET_KEYWORD = r"ind|indep|independent|show|shown|optshow|proj|project|projected|projection|sampling|support|vp|pv"
_WEIGHT_KEYWORD = r"w|wt|weights?"
_QUALIFIER = r"v|vars?|variables?|set|support|lits?|literals?"
_SEPARATOR = r"[\W_]*+"
_KEYWORD = re.compile(
    rf"c{_SEPARATOR}(?:(?:(?:p|lit|literal){_SEPARATOR})?(?P<keyword>{_SET_KEYWORD}|{_WEIGHT_KEYWORD})"
    rf"(?:{_SEPARATOR}(?:{_QUALIFIER})){{0,2}}|p\s++(?!\w*cnf)[a-z]++)(?![a-z])",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"[\w.]+|#|//")
_VALUE = re.compile(r"[xv]?[0-9.]*[0-9][0-9.]*+(?:e[0-9]*+)?", re.IGNORECASE)
_MAX_CHECKED_CHARACTERS = 200


def resembles_declaration(comment: str) -> bool:
    """Whether `comment`, a line that starts with c, is a keyword for weights or a sampling set followed by numbers.

    Words may follow the numbers only after a terminating 0, `#` or `//`. Prose does not match, nor does a statistic
    such as `c weights: 12`.
    """
    keyword_match = _KEYWORD.match(comment)
    if keyword_match is None:
        return False
    values = []
    for token in _TOKEN.findall(comment[keyword_match.end() : keyword_match.end() + _MAX_CHECKED_CHARACTERS]):
        if _VALUE.fullmatch(token):
            values.append(token)
        elif token in ("#", "//") or values[-1:] == ["0"] or len(values) > 3:
            break
        else:
            return False
    return len(values) >= (1 if (keyword_match["keyword"] or "").lower() in ("ind", "show") else 2)
