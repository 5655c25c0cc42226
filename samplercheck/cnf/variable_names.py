"""The names by which users refer to the variables of a formula."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

_KCONFIG_DECLARATION = re.compile(r"(\w+)\s+(?:(?:hidden_|choice_)?bool|nonbool|tristate)(?:\s.*)?")


def build_display_names(names: Mapping[int, str]) -> dict[int, str]:
    """Return `names` without the type and the default value that Kconfig exports append."""
    return {
        variable: match[1] if (match := _KCONFIG_DECLARATION.fullmatch(name)) else name
        for variable, name in names.items()
    }


def index_variable_names(names: Mapping[int, str], variables: Iterable[int]) -> dict[str, int]:
    """Map each declared name and display name to its variable, and `x7` to 7 for unnamed `variables`.

    A name that several variables share is omitted.
    """
    pairs = dict.fromkeys([*build_display_names(names).items(), *names.items()])
    name_counts = Counter(name for _, name in pairs)
    default_names = {f"x{variable}": variable for variable in variables if variable not in names}
    return {name: variable for name, variable in default_names.items() if name not in name_counts} | {
        name: variable for variable, name in pairs if name_counts[name] == 1
    }
