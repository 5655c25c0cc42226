"""Reads samplercheck's JSON model format and dimod's."""

import json
import re
from typing import Any

from samplercheck.core.errors import InputError
from samplercheck.ising.formats.labels import decode_label, reorder_spins, sort_labels
from samplercheck.ising.formats.term_builder import (
    ModelFile,
    TermBuilder,
    format_value,
    parse_finite_float,
    parse_integer,
)
from samplercheck.ising.model import MAX_EDGE_COUNT, IsingModel, validate_model_size

MAX_JSON_VALUE_COUNT = 50_000_000
_EDGE_LIST = re.compile(r'"edges"\s*+:\s*+\[([^"]*+)')
_BIAS_LIST = re.compile(r'"quadratic_biases"\s*+:\s*+\[([^\]]*+)')


def read_json_model(text: str, format: str, is_detected: bool) -> ModelFile:
    """Read a JSON model. If `format` was detected rather than specified, the keys select between the two formats."""
    _validate_json_size(text)
    try:
        document = json.loads(text, object_pairs_hook=_build_unique_key_dict)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})") from error
    except ValueError as error:
        raise InputError("the JSON has a number that is too long") from error
    if not isinstance(document, dict):
        raise InputError('the JSON must be an object, such as {"n": 2, "edges": [[0, 1, 0.5]], "fields": [0, 0]}')
    if format == "dimod" or (is_detected and "linear_biases" in document):
        return read_dimod_model(document)
    return ModelFile(_read_native_model(document), "json")


def _validate_json_size(text: str) -> None:
    """Enforce the limits on the text, since the parsed document takes over ten times its memory."""
    if text.count(",") >= MAX_JSON_VALUE_COUNT:
        raise InputError(f"the JSON has more than {MAX_JSON_VALUE_COUNT:,} values, the limit")
    edge_count = 0
    if match := _EDGE_LIST.search(text):
        edge_count = text.count("[", *match.span(1))
    elif match := _BIAS_LIST.search(text):
        edge_count = text.count(",", *match.span(1)) + 1
    if edge_count > MAX_EDGE_COUNT:
        raise InputError(f"the JSON has {edge_count:,} edges; the limit is {MAX_EDGE_COUNT:,}")


def _read_native_model(document: dict[str, Any]) -> IsingModel:
    # A misspelt "fields" must not be read as a model without fields.
    if unknown_keys := document.keys() - {"n", "edges", "fields", "name", "comment"}:
        key = min(unknown_keys)
        raise InputError(f'unknown key {key[:40]!r}; a model has "n", "edges" and "fields"')
    n = parse_integer(document.get("n"), '"n"')
    validate_model_size(n)
    terms = TermBuilder(n)
    edges = _get_list(document, "edges")
    validate_model_size(n, len(edges))
    for index, edge in enumerate(edges):
        if not (isinstance(edge, list) and len(edge) == 3):
            raise InputError(f"edges[{index}] must be [u, v, J], not {format_value(edge)}")
        terms.add_edge(edge[0], edge[1], edge[2], f"edges[{index}]")
    for index, field in enumerate(_get_list(document, "fields", n) if "fields" in document else ()):
        terms.fields[index] = parse_finite_float(field, f"fields[{index}]")
    return IsingModel.of(n, terms.edges, terms.couplings, terms.fields)


def read_dimod_model(document: dict[str, Any]) -> ModelFile:
    labels = [decode_label(label) for label in _get_list(document, "variable_labels")]
    n = len(labels)
    validate_model_size(n)
    if len(set(labels)) < n:
        raise InputError('"variable_labels" repeats a label')
    terms = TermBuilder(n, allow_duplicates=True)
    biases = _get_list(document, "quadratic_biases")
    validate_model_size(n, len(biases))
    heads, tails = (_get_list(document, key, len(biases)) for key in ("quadratic_head", "quadratic_tail"))
    for index, term in enumerate(zip(heads, tails, biases, strict=True)):
        terms.add_edge(*term, location=f"quadratic term {index}")
    for index, bias in enumerate(_get_list(document, "linear_biases", n)):
        terms.fields[index] = parse_finite_float(bias, f"linear_biases[{index}]")
    energy = terms.build_energy_model(document.get("variable_type"), '"variable_type"')
    sorted_labels = sort_labels(labels)
    return ModelFile(reorder_spins(energy, labels, sorted_labels), "dimod").with_labels(sorted_labels)


def _get_list(document: dict[str, Any], key: str, length: int | None = None) -> list[Any]:
    value = document.get(key)
    if not isinstance(value, list):
        raise InputError(f'"{key}" must be a list, not {format_value(value)}')
    if length is not None and len(value) != length:
        raise InputError(f'"{key}" must have {length:,} entries, not {len(value):,}')
    return value


def _build_unique_key_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in pairs:
        if key in document:
            raise InputError(f"the key {format_value(key)} appears twice")
        document[key] = value
    return document
