"""The interface of a kind of reference."""

from typing import NamedTuple, Protocol

from samplercheck.records.settings import Settings
from samplercheck.samplers.adapter import Adapter, Request
from samplercheck.session.reference import Reference


class BuiltReference(NamedTuple):
    reference: Reference
    adapter: Adapter
    """It gives the version and the note that reports show."""


class ReferenceBuilder(Protocol):
    def accepts_request(self, request: Request, settings: Settings) -> bool:
        """Return whether the spec of `--ref` selects this kind."""

    def build_reference(self, request: Request, settings: Settings) -> BuiltReference:
        """Build the reference for `request.problem`. Draws no samples."""
