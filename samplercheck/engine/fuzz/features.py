"""The input features beyond plain clauses on which a sampler may be tested."""

from collections.abc import Sequence

from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.samplers.adapter import Adapter
from samplercheck.samplers.programs.base import KnownProgram
from samplercheck.samplers.registry import BUILTIN_ADAPTERS, PROGRAM_ADAPTERS
from samplercheck.samplers.spec import SamplerSpec

FEATURES = ("weights", "xors", "projection")


def resolve_features(spec: SamplerSpec, adapter: Adapter, requested: str | Sequence[str] | None) -> list[str]:
    """Return the features to test: those in `requested`, or by default those that a bundled sampler supports.

    The adapters of `cmd:` and `py:` pass every feature on, which is no claim of the sampler. These, and plugins, get
    none by default.

    Raises:
        InputError: A requested feature is unknown, or the adapter declares that it is unsupported.
    """
    about = adapter.about
    supports_projection = adapter.supports_projection() if isinstance(adapter, KnownProgram) else about.projects
    refusals = {
        "weights": about.no_weights,
        "xors": about.no_xors,
        "projection": "" if supports_projection else "it samples full assignments",
    }
    if requested is None:
        is_bundled = spec.name in BUILTIN_ADAPTERS or spec.name in PROGRAM_ADAPTERS
        return [feature for feature in FEATURES if is_bundled and not refusals[feature]]
    names = _parse_feature_names(requested)
    for name in names:
        if refusals[name]:
            raise InputError(f"{spec} does not support {name}: {refusals[name]}")
    return names


def _parse_feature_names(requested: str | Sequence[str]) -> list[str]:
    entries = requested if isinstance(requested, list | tuple | set) else [requested]
    names = [name for entry in entries for name in str(entry).lower().replace(",", " ").split()]
    if names == ["none"]:
        return []
    for name in names:
        if name not in FEATURES:
            suggestion = suggest_close_match(name, FEATURES)
            raise InputError(f"unknown feature {name!r}.{suggestion} Use none alone, or any of: {', '.join(FEATURES)}")
    return [feature for feature in FEATURES if feature in names]
