"""Variable elimination: exact partition functions, cumulants and sampling tables for graphs of small width."""

import heapq
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from samplercheck.core.arrays import Float64Array, Int64Array
from samplercheck.core.jit import jit_kernel
from samplercheck.ising.model import Adjacency, IsingModel
from samplercheck.ising.numerics import SERIES_THRESHOLD, compute_exp_remainder_series

MAX_WIDTH = 22
MAX_CELL_COUNT = 2**25
# The search stops at a plan with at most this many cells per spin.
_ACCEPTABLE_CELLS_PER_SPIN = 64
_MAX_MIN_FILL_SPIN_COUNT = 500
_MAX_GREEDY_EDGE_COUNT = 200_000


class EliminationPlan(NamedTuple):
    """Step i sums out spin order[i], which leaves a table over the later steps scope[start[i]:start[i + 1]].

    That table has the cells offset[i]:offset[i + 1]; bit k of a cell's index is set if its k-th spin is +1.
    """

    order: Int64Array
    start: Int64Array
    scope: Int64Array
    offset: Int64Array

    @property
    def cell_count(self) -> int:
        return int(self.offset[-1])


class EliminationTables(NamedTuple):
    """ln Z, and the log odds of each spin given the spins in its scope."""

    plan: EliminationPlan
    log_z: float
    log_odds: Float64Array


def build_elimination_plan(graph: Adjacency, order: Int64Array) -> EliminationPlan | None:
    """Return the plan for `order`, or None if it exceeds MAX_WIDTH or MAX_CELL_COUNT. No table is allocated."""
    order = np.ascontiguousarray(order, np.int64)
    is_within_limits, start, scope, offset = _compute_scopes(graph, order, np.argsort(order))
    return EliminationPlan(order, start, scope, offset) if is_within_limits else None


def find_best_elimination_plan(model: IsingModel) -> EliminationPlan | None:
    """Return the plan with the fewest cells among several heuristic orders, or None if all exceed the limits."""
    # A graph of width w has at most w n edges.
    if len(model.edges) > MAX_WIDTH * model.n:
        return None
    best = None
    for order in _generate_orders(model):
        plan = build_elimination_plan(model.adjacency, order)
        if plan and (best is None or plan.cell_count < best.cell_count):
            best = plan
        if best and best.cell_count <= _ACCEPTABLE_CELLS_PER_SPIN * model.n:
            break
    return best


def compute_elimination_tables(model: IsingModel, plan: EliminationPlan) -> EliminationTables:
    log_odds = np.empty(plan.cell_count)
    return EliminationTables(plan, _compute_totals(model, plan, model, 0, log_odds)[0], log_odds)


def compute_cumulant(model: IsingModel, plan: EliminationPlan, probe: IsingModel, order: float) -> tuple[float, float]:
    """Return E[D] and ln E[exp(order (D - E[D]))] under `model`. D is the log weight of `probe`, on the same edges.

    The second value is a sum of nonnegative terms, so it has no cancellation however small D is.
    """
    _, mean, centered_cumulant = _compute_totals(model, plan, probe, order, np.empty(0))
    return mean, centered_cumulant


def _compute_totals(
    model: IsingModel, plan: EliminationPlan, probe: IsingModel, order: float, log_odds: Float64Array
) -> list[float]:
    parameters = model.couplings, model.fields, probe.couplings, probe.fields
    step_totals = _eliminate_spins(model.adjacency, plan, np.argsort(plan.order), *parameters, float(order), log_odds)
    # numpy uses pairwise summation. A running sum loses four digits over 100,000 spins.
    return step_totals.sum(axis=1).tolist()


def _generate_orders(model: IsingModel) -> Iterator[Int64Array]:
    yield np.arange(model.n)
    from scipy.sparse import csgraph, csr_array  # Slow to import, and not needed if the first order is cheap.

    graph = model.adjacency
    matrix = csr_array((np.ones(len(graph.neighbour)), graph.neighbour, graph.start), shape=(model.n, model.n))
    yield csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True)
    if len(model.edges) <= _MAX_GREEDY_EDGE_COUNT and (order := _find_greedy_order(model)) is not None:
        yield order


def _find_greedy_order(model: IsingModel) -> Int64Array | None:
    """Use the min-fill heuristic on small graphs and min-degree on large ones. None if a limit is exceeded."""
    start, neighbour = model.adjacency.start.tolist(), model.adjacency.neighbour.tolist()
    neighbour_sets = {v: set(neighbour[start[v] : start[v + 1]]) for v in range(model.n)}

    def compute_cost(v: int) -> float:
        neighbours = neighbour_sets[v]
        if len(neighbours) > MAX_WIDTH:
            return math.inf
        return (
            sum(len(neighbours - neighbour_sets[u]) - 1 for u in neighbours)
            if model.n <= _MAX_MIN_FILL_SPIN_COUNT
            else len(neighbours)
        )

    costs = [compute_cost(v) for v in neighbour_sets]
    queue = sorted(zip(costs, neighbour_sets, strict=True))
    order = []
    cell_count = 0
    while queue:
        queued_cost, v = heapq.heappop(queue)
        if v not in neighbour_sets or queued_cost != costs[v]:
            continue
        neighbours = neighbour_sets.pop(v)
        cell_count += 1 << len(neighbours)
        if queued_cost == math.inf or cell_count > MAX_CELL_COUNT:
            return None
        order.append(v)
        for u in neighbours:
            neighbour_sets[u] |= neighbours
            neighbour_sets[u] -= {u, v}
        for u in neighbours:
            costs[u] = compute_cost(u)
            heapq.heappush(queue, (costs[u], u))
    return np.array(order)


@jit_kernel()
def _compute_scopes(
    graph: Adjacency, order: Int64Array, step_of: Int64Array
) -> tuple[bool, Int64Array, Int64Array, Int64Array]:
    n = len(order)
    start, offset, scope = np.zeros(n + 1, np.int64), np.zeros(n + 1, np.int64), np.empty(MAX_WIDTH * n, np.int64)
    child, sibling, last_seen_step = np.full(n, -1), np.full(n, -1), np.full(n, -1)
    for step in range(n):
        candidate_steps = [
            step_of[graph.neighbour[k]] for k in range(graph.start[order[step]], graph.start[order[step] + 1])
        ]
        child_step = child[step]
        while child_step >= 0:
            for k in range(start[child_step], start[child_step + 1]):
                candidate_steps.append(scope[k])
            child_step = sibling[child_step]
        end = start[step]
        parent = n
        for other_step in candidate_steps:
            if other_step > step and last_seen_step[other_step] != step:
                if end - start[step] == MAX_WIDTH:
                    return False, start, scope, offset
                last_seen_step[other_step] = step
                scope[end] = other_step
                parent = min(parent, other_step)
                end += 1
        start[step + 1] = end
        offset[step + 1] = offset[step] + (1 << (end - start[step]))
        if parent < n:
            sibling[step] = child[parent]
            child[parent] = step
    return offset[n] <= MAX_CELL_COUNT, start, scope[: start[n]].copy(), offset


_compute_remainder_series: Callable[..., float] = jit_kernel()(compute_exp_remainder_series)


@jit_kernel()
def _compute_exp_remainder(x: float) -> float:
    return x * x * _compute_remainder_series(x) if abs(x) < SERIES_THRESHOLD else math.expm1(x) - x


@jit_kernel()
def _eliminate_spins(
    graph: Adjacency,
    plan: EliminationPlan,
    step_of: Int64Array,
    couplings: Float64Array,
    fields: Float64Array,
    probe_couplings: Float64Array,
    probe_fields: Float64Array,
    order: float,
    log_odds: Float64Array,
) -> Float64Array:
    """Each cell holds the log weight, the conditional mean m of the probe, and G = ln E[exp(order (probe - m))].

    Returns each step's part of the three totals. With `order` 0 it finds only the first, and fills `log_odds`.
    """
    n, start, scope = len(fields), plan.start, plan.scope
    pending_tables = [np.empty((0, 3))] * n
    child, sibling, bit_of = np.full(n, -1), np.full(n, -1), np.zeros(n, np.int64)
    step_totals = np.zeros((3, n))
    for step in range(n):
        v = plan.order[step]
        width = start[step + 1] - start[step]
        parent = n
        # In the bucket, the highest bit is the spin being summed out.
        cell_count = 1 << width
        bit_of[step] = width
        for bit in range(width):
            bit_of[scope[start[step] + bit]] = bit
            parent = min(parent, scope[start[step] + bit])
        bucket, index = np.zeros((2 * cell_count, 3)), np.zeros(2 * cell_count, np.int64)
        for cell in range(cell_count):
            field, probe = fields[v], probe_fields[v]
            for k in range(graph.start[v], graph.start[v + 1]):
                other_step = step_of[graph.neighbour[k]]
                if other_step > step:
                    spin = 2 * (cell >> bit_of[other_step] & 1) - 1
                    field += spin * couplings[graph.edge[k]]
                    probe += spin * probe_couplings[graph.edge[k]]
            bucket[cell, 0], bucket[cell, 1] = -field, -probe
            bucket[cell_count + cell, 0], bucket[cell_count + cell, 1] = field, probe
        child_step = child[step]
        while child_step >= 0:
            for bit in range(width + 1):
                stride = 0
                for k in range(start[child_step], start[child_step + 1]):
                    stride += (bit_of[scope[k]] == bit) << (k - start[child_step])
                for cell in range(1 << bit):
                    index[(1 << bit) + cell] = index[cell] + stride
            table = pending_tables[child_step]
            for cell in range(2 * cell_count):
                for column in range(3):
                    bucket[cell, column] += table[index[cell], column]
            pending_tables[child_step] = np.empty((0, 3))
            child_step = sibling[child_step]
        table = np.zeros((cell_count, 3))
        for cell in range(cell_count):
            odds = bucket[cell_count + cell, 0] - bucket[cell, 0]
            major_cell, minor_cell = (cell_count + cell, cell) if odds > 0 else (cell, cell_count + cell)
            ratio = math.exp(-abs(odds))
            table[cell, 0] = bucket[major_cell, 0] + math.log1p(ratio)
            if order == 0:
                log_odds[plan.offset[step] + cell] = odds
                continue
            p, q = 1 / (1 + ratio), ratio / (1 + ratio)
            mean_difference = bucket[minor_cell, 1] - bucket[major_cell, 1]
            table[cell, 1] = bucket[major_cell, 1] + q * mean_difference
            y, z = (
                bucket[major_cell, 2] - order * q * mean_difference,
                bucket[minor_cell, 2] + order * p * mean_difference,
            )
            if max(y, z) > 40:
                table[cell, 2] = np.logaddexp(y, z - abs(odds)) - math.log1p(ratio)
            else:
                table[cell, 2] = math.log1p(
                    p * (bucket[major_cell, 2] + _compute_exp_remainder(y))
                    + q * (bucket[minor_cell, 2] + _compute_exp_remainder(z))
                )
        # Subtracting each column's minimum preserves the precision of the differences between cells.
        for column in range(3):
            minimum = math.inf
            for cell in range(cell_count):
                minimum = min(minimum, table[cell, column])
            for cell in range(cell_count):
                table[cell, column] -= minimum
            step_totals[column, step] = minimum
        if parent < n:
            pending_tables[step] = table
            sibling[step] = child[parent]
            child[parent] = step
    return step_totals
