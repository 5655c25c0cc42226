"""Makes records printable in a terminal and a notebook."""

from pkgutil import resolve_name
from typing import Any


class DisplayableRecord:
    """The renderers are in a higher layer and slow to import, so they are resolved by name when needed."""

    def __str__(self) -> str:
        return resolve_name("samplercheck.reports.display:render_record_text")(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str | None:
        return resolve_name("samplercheck.reports.display:render_record_frame")(self)
