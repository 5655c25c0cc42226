"""The version of a sampler's optional Python package."""

from importlib.metadata import PackageNotFoundError, version

from samplercheck.core.extras import import_extra


def get_package_version(package: str, extra: str) -> str:
    """Import `package` only if it has no metadata. Raises InputError, which names `extra`, if it is not installed."""
    try:
        return version(package)
    except PackageNotFoundError:
        return import_extra(package, extra).__version__
