"""Parses YAML into nodes with line numbers. The reader of each key determines its type, so `1e-2` is a number."""

import contextlib
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal

import yaml

from samplercheck.core.errors import InputError, suggest_close_match
from samplercheck.core.files import FilePath, read_text

MAX_BYTES = 2**20
MAX_DEPTH = 12
MAX_VALUES = 100_000
"""Counted with all aliases expanded."""

_CHARACTERS_PER_VALUE = 200
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_DIGIT_SEPARATOR = re.compile(r"(?<=[0-9])_(?=[0-9])")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULL_SCALARS = ("", "~", "null", "Null", "NULL")
_MERGE_KEY = "<<"
_DEPTH_MESSAGE = f"nested more than {MAX_DEPTH} deep; that is the limit"


@dataclass(frozen=True)
class YamlNode:
    """A scalar, list, mapping or null. Each `parse_` method raises an InputError that cites `name` and the line."""

    content: "str | list[YamlNode] | dict[str, tuple[YamlNode, YamlNode]] | None"
    """A mapping stores (key node, value node) by normalized key."""
    file: str
    line: int
    size: int = 1
    """The number of values that this node counts toward MAX_VALUES."""
    is_quoted: bool = False
    """The scalar has quotes or block style, which makes it a string in YAML."""

    def create_error(self, message: str) -> InputError:
        return InputError(f"{self.file}, line {self.line}: {message}")

    @contextlib.contextmanager
    def add_error_location(self) -> Iterator[None]:
        """Prefix this node's file and line to any InputError raised in the block."""
        try:
            yield
        except InputError as error:
            raise self.create_error(str(error)) from None

    def parse_string(self, name: str) -> str:
        if not isinstance(self.content, str) or not self.content.strip():
            raise self.create_error(
                f"{name} needs {'one value' if self.content else 'a value'}{self._describe_content()}"
            )
        return self.content

    def parse_float(self, name: str) -> float:
        return float(self._parse_decimal(name))

    def parse_integer(self, name: str) -> int:
        number = self._parse_decimal(name)
        if number != number.to_integral_value():
            raise self.create_error(f"{name} must be a whole number{self._describe_content()}")
        return int(number)

    def parse_boolean(self, name: str) -> bool:
        if self.parse_string(name).lower() not in _BOOLEANS:
            raise self.create_error(f"{name} must be true or false{self._describe_content()}")
        return _BOOLEANS[self.parse_string(name).lower()]

    def parse_list(self, name: str) -> "list[YamlNode]":
        """Return the items of a list. Any other nonempty node is treated as a list of one item."""
        if not self.content:
            raise self.create_error(f"{name} needs at least one value")
        return self.content if isinstance(self.content, list) else [self]

    def parse_mapping(
        self, name: str, allowed_keys: Collection[str] | None, required_keys: Collection[str] = ()
    ) -> "dict[str, YamlNode]":
        """Return the values by normalized key (lower case, with hyphens). If `allowed_keys` is None, any key is
        valid.
        """
        if not isinstance(self.content, dict):
            raise self.create_error(f"{name} must be `key: value` pairs{self._describe_content()}")
        for key, (key_node, _) in self.content.items():
            if allowed_keys is not None and key not in allowed_keys:
                hint = suggest_close_match(key, allowed_keys) or f" The keys are: {', '.join(allowed_keys)}."
                raise key_node.create_error(f"unknown key {key_node.content!r} in {name}.{hint}")
        for key in required_keys:
            if key not in self.content:
                raise self.create_error(f"{name} needs the key {key!r}")
        return {key: value for key, (_, value) in self.content.items()}

    def get_original_entries(self, name: str) -> "dict[str, YamlNode]":
        """Return a mapping's values by their keys as written, for names that belong to the user's code."""
        if not isinstance(self.content, dict):
            raise self.create_error(f"{name} must be `key: value` pairs{self._describe_content()}")
        return {key.parse_string("a key").strip(): value for key, value in self.content.values()}

    def _parse_decimal(self, name: str) -> Decimal:
        text = _DIGIT_SEPARATOR.sub("", self.parse_string(name).strip())
        if len(text) > 100 or not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
            raise self.create_error(f"{name} must be a number{self._describe_content()}")
        return Decimal(text)

    def _describe_content(self) -> str:
        if isinstance(self.content, str):
            return f", not {self.content[:80]!r}"
        return f", not {'a list' if isinstance(self.content, list) else 'a mapping'}" if self.content else ""


def read_yaml_document(path: FilePath) -> YamlNode:
    """Read the only document of a YAML file. Raises InputError if it is empty, invalid or exceeds a limit."""
    text = read_text(path, MAX_BYTES)
    file = str(path)
    try:
        events = yaml.parse(text, yaml.CBaseLoader)
        builder = _NodeBuilder(file, events)
        documents = [
            builder.build_node(next(events), 0) for event in events if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        lines = text.split("\n")
        line = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
        if error.problem == "exceeded maximum nesting depth":
            # libyaml's scanner reads ahead, so it can reach its own limit before MAX_DEPTH is checked.
            raise InputError(f"{file}, line {line + 1}: {_DEPTH_MESSAGE}") from None
        context = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        hint = _get_syntax_hint(text, lines[line])
        raise InputError(f"{file}, line {line + 1}: not valid YAML: {error.problem}{context}.{hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n")
        raise InputError(f"{file}, line {line + 1}: not valid YAML: {error.reason}") from None
    documents = [document for document in documents if document.content is not None]
    if not documents:
        raise InputError(f"{file} is empty")
    if len(documents) > 1:
        raise documents[1].create_error("a second YAML document starts here; only one is allowed")
    return documents[0]


def _get_syntax_hint(text: str, error_line: str) -> str:
    if re.match(r" *\t", error_line):
        return " Indent with spaces, not tabs."
    if "\xa0" in text:
        return " The file has no-break spaces; use plain ones."
    if re.search(r"[*{]", error_line):
        return " Put text that has * or { in quotes."
    return ""


class _NodeBuilder:
    """Builds nodes from parser events, so that the limits are enforced before aliases are expanded."""

    def __init__(self, file: str, events: Iterator[yaml.Event]) -> None:
        self._file = file
        self._events = events
        self._anchors: dict[str | None, YamlNode] = {}
        self._value_count = 0

    def build_node(self, event: yaml.Event, depth: int) -> YamlNode:
        assert isinstance(event, yaml.NodeEvent) and event.start_mark
        location = YamlNode(None, self._file, event.start_mark.line + 1)
        initial_count = self._value_count
        anchored_node = self._anchors.get(event.anchor) if isinstance(event, yaml.AliasEvent) else None
        self._value_count += (
            anchored_node.size if anchored_node else 1 + len(getattr(event, "value", "")) // _CHARACTERS_PER_VALUE
        )
        if self._value_count > MAX_VALUES:
            raise location.create_error(f"more than {MAX_VALUES:,} values, with aliases expanded; that is the limit")
        if depth > MAX_DEPTH:
            raise location.create_error(_DEPTH_MESSAGE)
        if anchored_node:
            return anchored_node
        if isinstance(event, yaml.AliasEvent):
            raise location.create_error(
                f"*{event.anchor} names no anchor that ends before it. If it is a pattern, quote it."
            )
        if tag := getattr(event, "tag", None):
            raise location.create_error(f"YAML tags such as {tag!r} are not read")
        if isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise location.create_error("a value cannot contain the NUL character")
            text = None if not event.style and event.value in _NULL_SCALARS else event.value
            value = YamlNode(text, location.file, location.line, self._value_count - initial_count, bool(event.style))
        else:
            children = []
            while not isinstance(child_event := next(self._events), yaml.CollectionEndEvent):
                children.append(self.build_node(child_event, depth + 1))
            content = _build_mapping(children) if isinstance(event, yaml.MappingStartEvent) else children
            value = YamlNode(content, location.file, location.line, self._value_count - initial_count)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value


def _build_mapping(children: list[YamlNode]) -> dict[str, tuple[YamlNode, YamlNode]]:
    entries: dict[str, tuple[YamlNode, YamlNode]] = {}
    for key_node, value in zip(children[::2], children[1::2], strict=True):
        key = key_node.parse_string("a key").strip().lower().replace("_", "-")
        if key in entries:
            raise key_node.create_error(
                f"the key {key_node.content!r} is given twice, first on line {entries[key][0].line}"
            )
        entries[key] = key_node, value
    if _MERGE_KEY not in entries:
        return entries
    _, merge_node = entries.pop(_MERGE_KEY)
    for merged_node in merge_node.parse_list(_MERGE_KEY):
        if not isinstance(merged_node.content, dict):
            raise merged_node.create_error(f"{_MERGE_KEY} takes a mapping")
        entries |= {key: entry for key, entry in merged_node.content.items() if key not in entries}
    return entries
