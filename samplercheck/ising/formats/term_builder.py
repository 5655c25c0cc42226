"""Shared by the readers: number parsing, and the accumulation of a model's terms."""

import math
import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from samplercheck.core.errors import InputError
from samplercheck.ising.model import IsingModel

_NUMBER_PATTERN = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
INTEGER_PATTERN = re.compile(r"\+?[0-9]{1,18}(\.0*)?")

Label = Hashable


class ModelFile(NamedTuple):
    """`beta` is None if the format includes the temperature; `labels` is None if each label is its spin's index."""

    model: IsingModel
    format: str
    beta: float | None = None
    labels: tuple[Label, ...] | None = None

    def get_labels(self) -> Sequence[Label]:
        return self.labels or range(self.model.n)

    def with_labels(self, labels: Sequence[Label]) -> "ModelFile":
        return self._replace(labels=None if list(labels) == list(range(len(labels))) else tuple(labels))


class TermBuilder:
    """Accumulates edges and fields in file order. `first_index` is the file's index of the first spin.

    The `location` argument of each method is the position in the file that an InputError cites.
    """

    def __init__(self, n: int, *, first_index: int = 0, allow_duplicates: bool = False) -> None:
        self.n = n
        self.first_index = first_index
        self.fields = np.zeros(n)
        self.edges: list[tuple[int, int]] = []
        self.couplings: list[float] = []
        self._edge_keys: set[int] | None = None if allow_duplicates else set()

    def parse_spin_index(self, token: Any, location: str) -> int:
        spin = parse_integer(token, location) - self.first_index
        if not 0 <= spin < self.n:
            raise InputError(
                f"{location}: spin {token} is outside {self.first_index} to {self.n - 1 + self.first_index}"
            )
        return spin

    def add_edge(self, first_spin: Any, second_spin: Any, weight: Any, location: str) -> None:
        u, v = sorted((self.parse_spin_index(first_spin, location), self.parse_spin_index(second_spin, location)))
        if u == v:
            raise InputError(f"{location}: the edge joins spin {first_spin} to itself")
        if self._edge_keys is not None:
            # Listing both directions of a symmetric matrix would double every coupling.
            if u * self.n + v in self._edge_keys:
                raise InputError(
                    f"{location}: the edge {first_spin}-{second_spin} is listed twice. List each edge once."
                )
            self._edge_keys.add(u * self.n + v)
        self.edges.append((u, v))
        self.couplings.append(parse_finite_float(weight, location))

    def build_energy_model(self, vartype: Any, location: str) -> IsingModel:
        """Return the energy over spins, unsorted and unvalidated, since the limits apply after scaling by beta."""
        edges = np.array(self.edges, np.int64).reshape(-1, 2)
        couplings = np.array(self.couplings)
        fields = self.fields
        if str(vartype).upper() == "BINARY":
            couplings = couplings / 4
            fields = fields / 2 + np.bincount(edges.ravel(), couplings.repeat(2), len(fields))
        elif str(vartype).upper() != "SPIN":
            raise InputError(f"{location} must be SPIN or BINARY, not {format_value(vartype)}")
        return IsingModel(len(fields), edges, couplings, fields)


def parse_integer(value: Any, location: str) -> int:
    if not INTEGER_PATTERN.fullmatch(text := str(value)):
        raise InputError(f"{location}: expected a whole number, 0 or more, found {format_value(value)}")
    return int(text.partition(".")[0])


def parse_finite_float(value: Any, location: str) -> float:
    if not (len(text := str(value)) < 400 and _NUMBER_PATTERN.fullmatch(text) and math.isfinite(number := float(text))):
        raise InputError(f"{location}: expected a finite number, found {format_value(value)}")
    return number


def format_value(value: Any) -> str:
    return "nothing" if value is None else repr(value)[:40]
