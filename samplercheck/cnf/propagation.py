"""Bit-parallel unit propagation from the sampled columns, 64 rows per word.

A literal's slot is `2 * variable_index + is_positive`, so `slot ^ 1` is its negation.
"""

from typing import NamedTuple

import numpy as np

from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.arrays import Int32Array, Int64Array
from samplercheck.core.bit_planes import ALL_BITS, NO_BITS, BitPlanes, pack_bit_planes
from samplercheck.core.integer_parser import find_unique_values
from samplercheck.core.jit import jit_kernel
from samplercheck.core.subcube import Rows

_BLOCK_WORDS = 8
_MAX_SWEEPS = 200


class PropagationResult(NamedTuple):
    """Bit planes with one bit per row."""

    satisfied: BitPlanes
    """Every clause has a true literal."""
    refuted: BitPlanes
    """Some clause has only false literals."""
    features: BitPlanes
    """Three planes per variable: its value, and whether each of its literals is some clause's only true literal."""


class UnitPropagator:
    def __init__(self, formula: CnfFormula) -> None:
        formula = formula.encode_xors_as_clauses()
        clause_indices = np.cumsum(formula.clauses == 0)[formula.clauses != 0]
        literals = formula.clauses[formula.clauses != 0]
        self._index_clauses(clause_indices, np.abs(literals), literals > 0, formula.sampling_set)
        self._remove_implied_literals()

    def _index_clauses(
        self,
        clause_indices: np.ndarray,
        literal_variables: np.ndarray,
        is_positive: np.ndarray,
        sampling_set: np.ndarray,
    ) -> None:
        """Build the clause arrays from one entry per literal. Unsampled variables in no clause are removed."""
        used_variables, variable_indices = np.unique(np.append(sampling_set, literal_variables), return_inverse=True)
        self._variable_count = len(used_variables)
        self._column_variables = variable_indices[: len(sampling_set)].astype(np.int32)
        slots = 2 * variable_indices[len(sampling_set) :] + is_positive
        # Deduplicate: a repeated literal would count twice, so a unit clause would not be detected.
        clause_indices, slots = np.divmod(
            find_unique_values(clause_indices * 2 * len(used_variables) + slots), max(1, 2 * len(used_variables))
        )
        self._slots = slots.astype(np.int32)
        self._clause_starts = np.append(np.flatnonzero(np.diff(clause_indices, prepend=-1)), len(slots)).astype(
            np.int32
        )

    def _remove_implied_literals(self) -> None:
        """Simplify by top-level unit propagation, which removes most of a formula that encodes a program."""
        planes = np.zeros((2 * self._variable_count, _BLOCK_WORDS), np.uint64)
        self._propagate_block(planes)
        is_true = planes[:, 0] != 0
        clause_count = len(self._clause_starts) - 1
        clause_indices = np.repeat(np.arange(clause_count), np.diff(self._clause_starts))
        is_not_false = ~is_true[self._slots ^ 1]
        if not is_true.any() or not np.bincount(clause_indices, is_not_false, clause_count).all():
            return
        is_retained = (
            is_not_false & (np.bincount(clause_indices, is_true[self._slots], clause_count) == 0)[clause_indices]
        )
        # Retain unit clauses for implied sampled variables, so that rows that contradict them are refuted.
        unit_slots = np.flatnonzero(is_true & np.isin(np.arange(len(is_true)) >> 1, self._column_variables))
        slots = np.append(self._slots[is_retained], unit_slots)
        self._index_clauses(
            np.append(clause_indices[is_retained], clause_count + np.arange(len(unit_slots))),
            slots >> 1,
            slots & 1,
            self._column_variables,
        )

    def build_residual_formula(self) -> CnfFormula:
        """Return the simplified, renumbered formula. It has the same solutions on the sampling set."""
        literals = ((self._slots >> 1) + 1) * (2 * (self._slots & 1) - 1)
        return CnfFormula(
            self._variable_count, np.insert(literals, self._clause_starts[1:], 0), self._column_variables + 1
        )

    def propagate_rows(self, rows: Rows, *, features: bool = False) -> PropagationResult:
        """Propagate each of `rows`, which may be prefixes. Feature planes are computed only if `features` is true."""
        planes = pack_bit_planes(rows)
        word_count = planes.shape[1]
        result = PropagationResult(
            np.full(word_count, ALL_BITS),
            np.zeros(word_count, np.uint64),
            np.zeros((3 * self._variable_count if features else 0, word_count), np.uint64),
        )
        positive_slots = 2 * self._column_variables[: len(planes)] + 1
        for first_word in range(0, word_count, _BLOCK_WORDS):
            block = planes[:, first_word : first_word + _BLOCK_WORDS]
            true_planes = np.zeros((2 * self._variable_count, _BLOCK_WORDS), np.uint64)
            true_planes[positive_slots, : block.shape[1]] = block
            true_planes[positive_slots - 1, : block.shape[1]] = ~block
            if len(planes) < self._variable_count:
                self._propagate_block(true_planes)
            _evaluate_clauses(self._clause_starts, self._slots, true_planes, first_word, block.shape[1], *result)
        return result

    def _propagate_block(self, true_planes: BitPlanes) -> None:
        changed_at, visited_at = np.zeros(self._variable_count, np.int64), np.full(len(self._clause_starts) - 1, -1)
        scratch_words = np.empty((2, _BLOCK_WORDS), np.uint64)
        _propagate_to_fixpoint(self._clause_starts, self._slots, true_planes, changed_at, visited_at, *scratch_words)


@jit_kernel(lambda _, slots, true_planes, *__: _BLOCK_WORDS * (3 * len(slots) + len(true_planes)), allocates=False)
def _evaluate_clauses(
    starts: Int32Array,
    slots: Int32Array,
    true_planes: BitPlanes,
    first_word: int,
    word_count: int,
    satisfied: BitPlanes,
    refuted: BitPlanes,
    features: BitPlanes,
) -> None:
    """Write `word_count` words from `first_word` on to the fields of a `PropagationResult`."""
    variable_count = len(features) // 3
    for clause in range(len(starts) - 1):
        literal_indices = range(starts[clause], starts[clause + 1])
        for word_index in range(word_count):
            any_true, multiple_true, all_false = NO_BITS, NO_BITS, ALL_BITS
            for literal_index in literal_indices:
                multiple_true |= any_true & true_planes[slots[literal_index], word_index]
                any_true |= true_planes[slots[literal_index], word_index]
                all_false &= true_planes[slots[literal_index] ^ 1, word_index]
            satisfied[first_word + word_index] &= any_true
            refuted[first_word + word_index] |= all_false
            if variable_count:
                for literal_index in literal_indices:
                    features[variable_count + slots[literal_index], first_word + word_index] |= (
                        true_planes[slots[literal_index], word_index] & ~multiple_true
                    )
    for variable in range(variable_count):
        for word_index in range(word_count):
            features[variable, first_word + word_index] = true_planes[2 * variable + 1, word_index]


@jit_kernel(lambda _, slots, *__: 4 * _BLOCK_WORDS * len(slots), allocates=False)
def _propagate_to_fixpoint(
    starts: Int32Array,
    slots: Int32Array,
    true_planes: BitPlanes,
    changed_at: Int64Array,
    visited_at: Int64Array,
    any_not_false: BitPlanes,
    multiple_not_false: BitPlanes,
) -> None:
    """Propagate in `true_planes`, in alternating sweeps, until a fixpoint or `_MAX_SWEEPS`. Rows are independent.

    `changed_at` has a logical time for each variable, initially 0, and `visited_at` for each clause, initially -1.
    """
    clause_count = len(starts) - 1
    clock = 0
    for sweep in range(_MAX_SWEEPS):
        sweep_start_clock = clock
        for step in range(clause_count):
            clause = clause_count - 1 - step if sweep % 2 else step
            literal_indices = range(starts[clause], starts[clause + 1])
            last_change = 0
            for literal_index in literal_indices:
                last_change = max(last_change, changed_at[slots[literal_index] >> 1])
            if last_change <= visited_at[clause]:
                continue
            for word_index in range(_BLOCK_WORDS):
                any_not_false[word_index] = multiple_not_false[word_index] = NO_BITS
            for literal_index in literal_indices:
                for word_index in range(_BLOCK_WORDS):
                    not_false = ~true_planes[slots[literal_index] ^ 1, word_index]
                    multiple_not_false[word_index] |= any_not_false[word_index] & not_false
                    any_not_false[word_index] |= not_false
            for literal_index in literal_indices:
                slot = slots[literal_index]
                any_implied_bits = NO_BITS
                for word_index in range(_BLOCK_WORDS):
                    implied_bits = ~(
                        multiple_not_false[word_index]
                        | true_planes[slot ^ 1, word_index]
                        | true_planes[slot, word_index]
                    )
                    true_planes[slot, word_index] |= implied_bits
                    any_implied_bits |= implied_bits
                if any_implied_bits:
                    clock += 1
                    changed_at[slot >> 1] = clock
            visited_at[clause] = clock
        if clock == sweep_start_clock:
            break
