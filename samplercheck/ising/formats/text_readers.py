"""Reads the text formats COO, Gset and UAI."""

import math
import re
from collections.abc import Iterator

from samplercheck.core.errors import InputError
from samplercheck.core.files import iterate_lines
from samplercheck.ising.formats.labels import reorder_spins
from samplercheck.ising.formats.term_builder import (
    ModelFile,
    TermBuilder,
    format_value,
    parse_finite_float,
    parse_integer,
)
from samplercheck.ising.model import MAX_EDGE_COUNT, MAX_SPIN_COUNT, IsingModel, validate_model_size

VARTYPE_PATTERN = re.compile(r"^[^\S\n]*#.*?vartype\s*[=:]\s*(\w+)", re.IGNORECASE | re.MULTILINE)


def read_coo(text: str) -> ModelFile:
    """As in dimod, the spins are the labels that the file names, in ascending order."""
    vartype = VARTYPE_PATTERN.search(text)
    if vartype is None:
        raise InputError("a COO file must say what its variables are. Add the line '# vartype=SPIN' or BINARY.")
    if len({name.upper() for name in VARTYPE_PATTERN.findall(text)}) > 1:
        raise InputError("the file has '# vartype=' lines that disagree")
    if text.count("\n") > MAX_EDGE_COUNT + 1:
        raise InputError(f"a COO file may have {MAX_EDGE_COUNT:,} lines after its first, and no more")
    terms = TermBuilder(MAX_SPIN_COUNT, allow_duplicates=True)
    index_of: dict[int, int] = {}
    for location, tokens in _tokenize_lines(text):
        _require_fields(tokens, "u v bias", location)
        u, v = (index_of.setdefault(parse_integer(token, location), len(index_of)) for token in tokens[:2])
        validate_model_size(len(index_of))
        if u == v:
            terms.fields[u] += parse_finite_float(tokens[2], location)
        else:
            terms.add_edge(u, v, tokens[2], location)
    validate_model_size(len(index_of))
    terms.fields = terms.fields[: len(index_of)]
    labels = sorted(index_of)
    model = reorder_spins(terms.build_energy_model(vartype[1], "vartype"), list(index_of), labels)
    return ModelFile(model, "coo").with_labels(labels)


def read_gset(text: str) -> IsingModel:
    """Read the energy of a Gset graph, whose vertex indices start at 1."""
    lines = _tokenize_lines(text)
    location, header = next(lines, ("line 1", []))
    n, edge_count = (parse_integer(token, location) for token in _require_fields(header, "vertices edges", location))
    validate_model_size(n, edge_count)
    terms = TermBuilder(n, first_index=1)
    for location, tokens in lines:
        u, v, weight = _require_fields(tokens, "u v weight", location)
        terms.add_edge(u, v, weight, location)
        if len(terms.couplings) > edge_count:
            raise InputError(f"{location}: the header declares {edge_count:,} edges, but the file has more")
    if len(terms.couplings) < edge_count:
        raise InputError(f"the header declares {edge_count:,} edges, but the file has {len(terms.couplings):,}")
    return terms.build_energy_model("SPIN", "")


def read_uai(text: str) -> IsingModel:
    """Read a Markov network of binary variables with positive factors of at most two variables."""
    tokens = ((token, location) for location, line in _tokenize_lines(text, -1) for token in line)

    def read_token(description: str) -> tuple[str, str]:
        if (token := next(tokens, None)) is None:
            raise InputError(f"the file ends before {description}")
        return token

    def read_allowed_integer(description: str, *allowed: int) -> int:
        token, location = read_token(description)
        if (value := parse_integer(token, location)) not in allowed:
            raise InputError(
                f"{location}: {description} is {value}; an Ising model needs {' or '.join(map(str, allowed))}"
            )
        return value

    network_type, location = read_token("the word MARKOV")
    if network_type.upper() != "MARKOV":
        raise InputError(f"{location}: only MARKOV networks are read, not {format_value(network_type)}")
    n = parse_integer(*read_token("the number of variables"))
    validate_model_size(n)
    for v in range(n):
        read_allowed_integer(f"the number of states of variable {v}", 2)
    terms = TermBuilder(n, allow_duplicates=True)
    scopes = []
    if (factor_count := parse_integer(*read_token("the number of factors"))) > MAX_EDGE_COUNT:
        raise InputError(f"a UAI file may have {MAX_EDGE_COUNT:,} factors, not {factor_count:,}")
    for factor_index in range(factor_count):
        size = read_allowed_integer(f"the number of variables in factor {factor_index}", 0, 1, 2)
        scopes.append([terms.parse_spin_index(*read_token(f"the scope of factor {factor_index}")) for _ in range(size)])
    for factor_index, scope in enumerate(scopes):
        log_entries = []
        for _ in range(read_allowed_integer(f"the table size of factor {factor_index}", 2 ** len(scope))):
            token, location = read_token(f"the end of the table of factor {factor_index}")
            if (entry := parse_finite_float(token, location)) <= 0:
                raise InputError(
                    f"{location}: factor {factor_index} has the entry {entry:g}; an Ising model needs them above 0"
                )
            log_entries.append(math.log(entry))
        if len(scope) == 1:
            terms.fields[scope[0]] += (log_entries[1] - log_entries[0]) / 2
        elif scope:
            a, b, c, d = log_entries
            terms.add_edge(scope[0], scope[1], ((a - b) + (d - c)) / 4, f"factor {factor_index}")
            terms.fields[scope] += ((d - a) + (c - b)) / 4, ((d - a) - (c - b)) / 4
    if (trailing := next(tokens, None)) is not None:
        token, location = trailing
        raise InputError(f"{location}: {format_value(token)} follows the last table")
    return IsingModel.of(n, terms.edges, terms.couplings, terms.fields)


def _tokenize_lines(text: str, max_split_count: int = 4) -> Iterator[tuple[str, list[str]]]:
    for line_number, line in enumerate(iterate_lines(text), 1):
        if tokens := line.partition("#")[0].split(maxsplit=max_split_count):
            yield f"line {line_number}", tokens


def _require_fields(tokens: list[str], field_names: str, location: str) -> list[str]:
    if len(tokens) != len(field_names.split()):
        raise InputError(f"{location}: expected '{field_names}', found {format_value(' '.join(tokens))}")
    return tokens
