"""Maps a spec name to its adapter class. Imports are lazy, so an optional dependency is required only when used."""

import os
import shlex
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from pkgutil import resolve_name

from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.samplers.adapter import Adapter, Request
from samplercheck.samplers.object_specs import create_object_spec
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.samplers.spec_files import hash_files

ENTRY_POINT_GROUP = "samplercheck.samplers"

BUILTIN_ADAPTERS = {
    "waps": "builtin.exact:ExactSampler",
    "exact": "builtin.exact:ExactSampler",
    "mcmc": "builtin.mcmc:McmcAdapter",
    "cmsgen": "builtin.cmsgen:CMSGen",
    "pysat": "builtin.random_phases:RandomPhaseSampler",
    "sts": "builtin.sts:STS",
    "unigen": "builtin.unigen:UniGen",
    "glauber": "builtin.spin_chains:SpinChain",
    "swendsen-wang": "builtin.spin_chains:SpinChain",
}
PROGRAM_ADAPTERS = {
    "cmsgen": "programs.cmsgen:CMSGenProgram",
    "sts": "programs.sts:STSProgram",
    "waps": "programs.waps:WapsProgram",
    "unigen": "programs.unigen:UniGenProgram",
    "spur": "programs.spur:SpurProgram",
    "kus": "programs.kus:KusProgram",
    "quicksampler": "programs.quicksampler:QuickSamplerProgram",
}
USER_ADAPTERS = {
    "cmd": "programs.command:CommandAdapter",
    "py": "user.python_callable:PythonSampler",
    "file": "user.recorded_samples:RecordedSamples",
}
_BUNDLED_NAMES = tuple(BUILTIN_ADAPTERS | PROGRAM_ADAPTERS | USER_ADAPTERS)


def list_sampler_names() -> list[str]:
    """Return every spec name, including those of plugins."""
    return [*_BUNDLED_NAMES, *find_plugins()]


def resolve_sampler(source: object) -> SamplerSpec:
    """Return the spec of a sampler argument. Raises InputError for what is wrong with it whatever the problem.

    Args:
        source: A spec, the path of a recording, a callable, a dimod sampler, or samples already drawn.
    """
    if isinstance(source, SamplerSpec):
        spec = source
    elif isinstance(source, str):
        spec = SamplerSpec.parse(source)
    elif isinstance(source, os.PathLike):
        spec = SamplerSpec("file", os.fsdecode(source))
    else:
        spec = create_object_spec(source)
    validate_spec(spec)
    return spec


def validate_spec(spec: SamplerSpec) -> None:
    """Raise InputError if `spec` is invalid regardless of the problem. Does not run the sampler."""
    if spec.directory != Path() and spec.name not in ("cmd", "py"):
        raise InputError(f"in {spec}, only cmd and py take a base directory after @")
    get_adapter_class(spec).validate_spec(spec)


def build_adapter(request: Request) -> Adapter:
    """Validate `request.spec` and instantiate its adapter. Raises InputError if it does not support the problem."""
    validate_spec(request.spec)
    return get_adapter_class(request.spec)(request)  # type: ignore[call-arg]


def compute_fingerprint(spec: SamplerSpec) -> str:
    """Return the package version and a hash of the sampler's files, to detect changes. Does not run the sampler."""
    return f"{get_installed_version(spec)} {hash_files(get_adapter_class(spec).list_files(spec))}"


def get_installed_version(spec: SamplerSpec) -> str:
    """Return the adapter's version, or for a plugin its distribution's. Raises InputError if it is not installed."""
    version = get_adapter_class(spec).get_installed_version()
    if _get_bundled_class_path(spec):
        return version
    distribution = find_plugins()[spec.name].dist
    return f"{distribution.name} {distribution.version}" if distribution else version


def resolve_spec_paths(spec: SamplerSpec, directory: Path) -> SamplerSpec:
    """Return `spec` with its relative paths resolved against `directory`."""
    return get_adapter_class(spec).resolve_spec_paths(spec, directory)


def get_adapter_class(spec: SamplerSpec) -> type[Adapter]:
    """Import the adapter class of `spec`. Raises InputError for an unknown name or an invalid plugin."""
    if class_path := _get_bundled_class_path(spec):
        return import_adapter_class(class_path)
    plugins = find_plugins()
    if spec.name not in plugins:
        hint = suggest_close_match(spec.name, list_sampler_names())
        # Path.is_file raises OSError for an overlong name.
        if os.path.isfile(spec.name) and not os.access(spec.name, os.X_OK):  # noqa: PTH113
            hint = f" If that file holds samples, write {shlex.quote(f'file:{spec}')}."
        hint = hint or " For your own, start with cmd:, py: or file:, as in 'cmd:./mine {cnf} {count} {seed}'."
        raise InputError(f"unknown sampler {spec.name!r}.{hint} `samplercheck samplers` lists all.")
    try:
        adapter_class = plugins[spec.name].load()
    except Exception as error:
        raise InputError(f"the adapter for {spec.name} does not load: {type(error).__name__}: {error}") from error
    if not (isinstance(adapter_class, type) and issubclass(adapter_class, Adapter)):
        raise InputError(f"the entry point {plugins[spec.name].value} is not a subclass of Adapter")
    return adapter_class


def import_adapter_class(class_path: str) -> type[Adapter]:
    """Import `MODULE:CLASS`, where MODULE is relative to `samplercheck.samplers`."""
    return resolve_name(f"samplercheck.samplers.{class_path}")


def find_plugins() -> dict[str, EntryPoint]:
    """Return the entry points of third-party adapters by lowercase name. A plugin cannot override a bundled name."""
    plugins = {entry_point.name.lower(): entry_point for entry_point in entry_points(group=ENTRY_POINT_GROUP)}
    return {name: entry_point for name, entry_point in plugins.items() if name not in _BUNDLED_NAMES}


def _get_bundled_class_path(spec: SamplerSpec) -> str | None:
    """A name with both a built-in and a program adapter selects the program only with the `binary` option."""
    if spec.name in PROGRAM_ADAPTERS and (
        spec.name not in BUILTIN_ADAPTERS or "binary" in map(str.lower, spec.parse_options(None))
    ):
        return PROGRAM_ADAPTERS[spec.name]
    return (BUILTIN_ADAPTERS | USER_ADAPTERS).get(spec.name)
