"""Sampler specs: `NAME`, `NAME:key=value,key=value`, or a name followed by free text, such as `cmd:prog {cnf}`."""

import contextlib
import os
import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, unquote

from samplercheck.core.boolean_parser import parse_boolean
from samplercheck.core.errors import InputError, suggest_close_match

_STRING_OR_SEPARATOR = re.compile(
    r"""(?<=[=,:\[({])\s*(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(?P<separator>,)(?=\s*[\w-]+\s*=)"""
)


@dataclass(frozen=True, eq=False)
class InMemorySource:
    """A Python sampler, or samples already drawn. It compares by identity, since an array has no Boolean equality."""

    value: object = field(repr=False)


@dataclass(frozen=True)
class SamplerSpec:
    """A parsed sampler spec. Unless it has a `source`, `str(spec)` parses to an equal spec."""

    name: str
    argument_text: str
    """The text after the first colon."""
    directory: Path = Path()
    """The base of relative paths and module names, written `NAME@DIRECTORY:REST` with percent-encoding."""
    source: InMemorySource | None = None
    """The object that a Python caller passed in place of a spec. `argument_text` is then only its display name."""

    @classmethod
    def parse(cls, text: str) -> "SamplerSpec":
        prefix, _, argument_text = text.strip().partition(":")
        name, _, directory = prefix.partition("@")
        return cls(name.strip().lower(), argument_text.strip(), Path(unquote(directory, errors="surrogateescape")))

    def __str__(self) -> str:
        if self.source:
            return self.argument_text
        prefix = self.name
        if self.directory != Path():
            prefix += f"@{quote(os.fsencode(self.directory))}"
        return f"{prefix}:{self.argument_text}" if self.argument_text else prefix

    def with_base_directory(self, directory: Path) -> "SamplerSpec":
        """Return a copy whose base directory is resolved against `directory`."""
        return replace(self, directory=(directory / self.directory).resolve())

    def parse_options(self, allowed_keys: Collection[str] | None) -> dict[str, str]:
        """Parse the `key=value` pairs. A comma separates pairs only if `key=` follows it.

        Args:
            allowed_keys: The valid keys, in lowercase. None accepts any key and preserves its case.

        Raises:
            InputError: A pair is malformed, or a key is duplicated or unknown.
        """
        options: dict[str, str] = {}
        for pair in _split_options(self.argument_text) if self.argument_text else []:
            key, equals, value = (part.strip() for part in pair.partition("="))
            key = key if allowed_keys is None else key.lower()
            if not equals or not value or key in options:
                raise InputError(f"in the sampler spec {self}, expected each option once as key=value, found {pair!r}")
            if allowed_keys is not None and key not in allowed_keys:
                usage = f"It takes: {', '.join(allowed_keys)}." if allowed_keys else "It takes none."
                raise InputError(f"{self.name} has no option {key!r}.{suggest_close_match(key, allowed_keys)} {usage}")
            options[key] = value
        return options

    def replace_options(self, options: Mapping[str, str], subject: str = "") -> "SamplerSpec":
        """Return a copy whose argument text is `subject`, if any, followed by `options`."""
        pairs = [f"{key}={value}" for key, value in options.items()]
        return replace(self, argument_text=",".join([subject, *pairs] if subject else pairs))

    def split_subject(self) -> tuple[str, "SamplerSpec"]:
        """Split `NAME:SUBJECT,key=value` into the subject and a spec with only the options."""
        subject, *options = _split_options(self.argument_text)
        return subject.strip(), SamplerSpec(self.name, ",".join(options))

    def list_candidate_paths(self) -> list[str]:
        """Return every substring that may name a file: the whole text, an option value, an argument or a module."""
        if self.source:
            return []
        values = [value.strip() for value in re.split(r"(?:^|,)\s*[\w-]+\s*=", self.argument_text)]
        arguments = re.findall(r"[^\s=]+", self.argument_text)
        with contextlib.suppress(ValueError):
            arguments += [
                part for argument in shlex.split(self.argument_text) for part in (argument, argument.partition("=")[2])
            ]
        module = self.split_subject()[0].rpartition(":")[0]
        parts = (self.argument_text, *values, *arguments, module, module.replace(".", "/") + ".py")
        paths = [os.path.expanduser(part) for part in parts if part]  # noqa: PTH111
        return paths if self.directory == Path() else [*paths, *(str(self.directory / path) for path in paths)]

    def parse_integer_option(self, options: dict[str, str], key: str, default: int, allowed_range: range) -> int:
        """Return `options[key]` as an integer, or `default`. Raises InputError unless it is in `allowed_range`."""
        value = options.get(key, str(default))
        if not re.fullmatch(r"[0-9]{1,12}", value) or int(value) not in allowed_range:
            raise InputError(f"in {self}, {key} must be an integer from {allowed_range[0]} to {allowed_range[-1]:,}")
        return int(value)

    def parse_boolean_option(self, options: dict[str, str], key: str) -> bool | None:
        """Return `options[key]` as a Boolean, or None if it is absent. Raises InputError for any other value."""
        if key not in options:
            return None
        value = parse_boolean(options[key], allow_digits=True)
        if value is None:
            raise InputError(f"in {self}, {key} must be yes or no")
        return value


def _split_options(text: str) -> list[str]:
    """Split `text` at each comma that precedes `key=` and is outside a quoted string."""
    separators = [match.start() for match in _STRING_OR_SEPARATOR.finditer(text) if match["separator"]]
    return [text[start + 1 : end] for start, end in zip([-1, *separators], [*separators, len(text)], strict=True)]
