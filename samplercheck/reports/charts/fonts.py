"""Draws the characters of users' labels that matplotlib's default font lacks, such as Chinese ones."""

from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

_PLACEHOLDER_FAMILIES = ("Last Resort", ".LastResort", "LastResort")
"""These fonts map every character to a box."""


def escape_missing_glyphs(label: str) -> str:
    """Replace each character that no installed font has by its code point, so that labels remain distinct."""
    return "".join(character if _find_font_family(character) else f"[U+{ord(character):04X}]" for character in label)


def apply_fallback_fonts(figure: Figure) -> None:
    """Append to the font families of each text in `figure` those that its characters need."""
    for text in figure.findobj(Text):
        families = [family for family in map(_find_font_family, text.get_text()) if family]
        if set(families) - {_get_default_family()}:
            text.set_fontfamily(list(dict.fromkeys([_get_default_family(), *families])))


def _get_default_family() -> str:
    return font_manager.FontProperties().get_name()


@cache
def _find_font_family(character: str) -> str | None:
    """Return the default family if it has `character`, and otherwise the first installed one that does, or None."""
    upright_fonts = (font for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400))
    for family in _get_default_family(), *sorted({font.name for font in upright_fonts}):
        if not family.startswith(_PLACEHOLDER_FAMILIES) and _has_glyph(family, character):
            return family
    return None


def _has_glyph(family: str, character: str) -> bool:
    try:
        font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=[family])))
    except (OSError, RuntimeError):
        # FreeType cannot open some system fonts, such as those with only bitmaps.
        return False
    return bool(font.get_char_index(ord(character)))
