"""Reads compiled circuits, in d4's format or in that of c2d and Dsharp."""

import re

import numpy as np
from numpy.typing import NDArray

from samplercheck.cnf.ddnnf.circuit import TRUE_NODE, Circuit, count_traversal_steps, substitute_literals
from samplercheck.cnf.ddnnf.simplification import simplify_circuit
from samplercheck.cnf.formula import CnfFormula
from samplercheck.core.arrays import Int32Array
from samplercheck.core.integer_parser import scan_integers
from samplercheck.core.jit import jit_kernel

Graph = tuple[np.ndarray, np.ndarray, np.ndarray, int]
"""The OR mask of the gates, each edge's parent gate, each edge's child slot, and the root gate."""

_COMMENT_OR_HEADER = re.compile(rb"^[ \t]*(?:c|nnf)\b.*", re.MULTILINE)
_EMPTY_HEADER = re.compile(rb"^\s*+nnf\s+0\s+0\b", re.MULTILINE)


def parse_nnf(text: bytes, formula: CnfFormula) -> Circuit:
    """Return the circuit in `text` over the sampled columns of `formula`; other literals become true.

    Raises:
        ValueError: `text` is malformed.
    """
    variable_count = formula.encode_xors_as_clauses().variable_count
    parse_graph = _parse_c2d_graph if re.search(rb"^\s*+nnf\b", text[:4096], re.MULTILINE) else _parse_d4_graph
    if _EMPTY_HEADER.search(text[:4096]) and not _COMMENT_OR_HEADER.sub(b"", text).strip():
        # Dsharp writes no node for the constant true.
        text = b"A 0"
    if b"c" in text or b"n" in text:
        text = _COMMENT_OR_HEADER.sub(b"", text)
    try:
        is_or, parents, children, root = parse_graph(text, variable_count)
    except IndexError:
        raise ValueError("a line is cut short, or names a node that does not exist") from None
    if (
        not len(is_or)
        or not _are_in_range(parents, len(is_or))
        or not _are_in_range(children, 2 * variable_count + len(is_or))
    ):
        raise ValueError("it has no nodes, or an edge names a node that does not exist")
    starts = np.append(0, np.cumsum(np.bincount(parents, minlength=len(is_or)))).astype(np.int32)
    sorted_children = children[np.argsort(parents, kind="stable")].astype(np.int32)
    replacement = np.full((variable_count, 2), TRUE_NODE, np.int32)
    replacement[formula.sampling_set - 1] = np.arange(2 * formula.dimensions).reshape(-1, 2)
    sorted_circuit = _sort_topologically(Circuit(2 * variable_count, is_or, starts, sorted_children), root)
    return simplify_circuit(substitute_literals(sorted_circuit, replacement.ravel(), 2 * formula.dimensions))


def parse_renumbered_nnf(text: bytes, variable_count: int, column_count: int) -> Circuit:
    """Parse as `parse_nnf` does, with the first `column_count` variables as the sampling set."""
    sampling_set = np.arange(1, column_count + 1, dtype=np.int32)
    return parse_nnf(text, CnfFormula(variable_count, np.zeros(0, np.int32), sampling_set))


def _parse_d4_graph(text: bytes, variable_count: int) -> Graph:
    """Lines are `o|a|t|f ID 0` and `PARENT CHILD LITERALS 0`. Each edge becomes an AND of its child and literals.

    d4 numbers nodes from 1 and Ganak from 0. The root is the first declared node that has no parent.
    """
    for letter, code in ((b"a", b"-1 0"), (b"t", b"-1 0"), (b"o", b"-1 1"), (b"f", b"-1 1")):
        text = text.replace(letter, code)
    values, line_offsets, line_lengths = _parse_lines(text)
    is_declaration = values[line_offsets] == -1
    node_starts, edge_starts = line_offsets[is_declaration], line_offsets[~is_declaration]
    lengths = line_lengths[~is_declaration] - 3
    if (line_lengths[is_declaration] < 3).any() or (lengths < 0).any() or values[edge_starts + lengths + 2].any():
        raise ValueError("a node has no number, or an edge does not end in 0")
    node_ids, node_indices = np.unique(values[node_starts + 2], return_index=True)
    if len(node_ids) < len(node_starts):
        raise ValueError("two nodes have the same number")
    end_ids = np.array([values[edge_starts], values[edge_starts + 1]])
    if not np.isin(end_ids, node_ids).all():
        raise IndexError
    sources, targets = node_indices[np.searchsorted(node_ids, end_ids)]
    is_or = np.append(values[node_starts + 1] == 1, np.zeros(len(edge_starts), np.bool_))
    edge_gates = len(node_starts) + np.arange(len(edge_starts))
    literals = _convert_literals_to_slots(values[_concatenate_ranges(edge_starts + 2, lengths)], variable_count)
    parents = np.concatenate([sources, edge_gates, np.repeat(edge_gates, lengths)])
    children = np.concatenate([2 * variable_count + edge_gates, 2 * variable_count + targets, literals])
    return is_or, parents, children, int(np.bincount(targets, minlength=max(len(node_starts), 1)).argmin())


def _parse_c2d_graph(text: bytes, variable_count: int) -> Graph:
    """Line i is node i: `L LITERAL`, `A COUNT CHILDREN` or `O VARIABLE COUNT CHILDREN`. The last is the root."""
    values, line_offsets, line_lengths = _parse_lines(text.translate(bytes.maketrans(b"LAO", b"123")))
    node_types = values[line_offsets]
    lengths = np.where(node_types == 1, 0, line_lengths - node_types)
    if not _are_in_range(node_types - 1, 3) or (lengths < 0).any():
        raise ValueError("a line is not an L, A or O node")
    gates = np.arange(len(line_offsets))
    is_leaf = node_types == 1
    child_nodes = values[_concatenate_ranges(line_offsets + node_types, lengths)]
    if not _are_in_range(child_nodes, len(line_offsets)):
        raise IndexError
    parents = np.append(np.repeat(gates, lengths), gates[is_leaf])
    children = np.append(
        2 * variable_count + child_nodes, _convert_literals_to_slots(values[line_offsets[is_leaf] + 1], variable_count)
    )
    return node_types == 3, parents, children, len(line_offsets) - 1


def _parse_lines(text: bytes) -> tuple[Int32Array, NDArray[np.int64], NDArray[np.int64]]:
    """Return all integers of `text`, and the offset and length of each non-empty line in that array."""
    values, line_starts = scan_integers(text)
    line_lengths = np.diff(line_starts)
    return values, line_starts[:-1][line_lengths > 0], line_lengths[line_lengths > 0]


def _concatenate_ranges(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)


def _are_in_range(indices: np.ndarray, stop: int) -> bool:
    return bool(((indices >= 0) & (indices < stop)).all())


def _convert_literals_to_slots(literals: Int32Array, variable_count: int) -> NDArray[np.int64]:
    if not _are_in_range(np.abs(literals) - 1, variable_count):
        raise ValueError("it has a variable that the formula does not")
    return 2 * (np.abs(literals).astype(np.int64) - 1) + (literals > 0)


@jit_kernel(lambda graph, _: 2 * count_traversal_steps(*graph))
def _sort_topologically(graph: Circuit, root: int) -> Circuit:
    literal_count, gate_count = graph.literal_count, len(graph.is_or)
    unvisited, on_stack = -1, -2
    new_indices = np.full(gate_count, unvisited)
    next_edge = graph.starts.copy()
    is_or = np.empty(gate_count, np.bool_)
    starts = np.zeros(gate_count + 1, np.int32)
    children = np.empty(len(graph.children), np.int32)
    stack = np.empty(gate_count, np.int64)
    stack[0] = root
    new_indices[root] = on_stack
    depth = 1
    sorted_count = edge_count = 0
    while depth:
        gate = stack[depth - 1]
        if next_edge[gate] < graph.starts[gate + 1]:
            child = graph.children[next_edge[gate]] - literal_count
            next_edge[gate] += 1
            if child >= 0 and new_indices[child] == on_stack:
                raise ValueError("it has a cycle")
            if child >= 0 and new_indices[child] == unvisited:
                stack[depth] = child
                new_indices[child] = on_stack
                depth += 1
            continue
        for edge in range(graph.starts[gate], graph.starts[gate + 1]):
            child = graph.children[edge]
            children[edge_count] = (
                child if child < literal_count else literal_count + new_indices[child - literal_count]
            )
            edge_count += 1
        new_indices[gate] = sorted_count
        is_or[sorted_count] = graph.is_or[gate]
        sorted_count += 1
        depth -= 1
        starts[sorted_count] = edge_count
    return Circuit(literal_count, is_or[:sorted_count], starts[: sorted_count + 1], children[:edge_count])
