"""Orders the variables of a formula for bucket elimination, and for the levels of a decision diagram."""

import heapq
from collections import defaultdict

Clauses = list[list[int]]
EliminationTree = dict[int, int]
"""The parent of each variable, in elimination order, so children precede their parent."""

ROOT = 0
_MAX_FILL_DEGREE = 60
"""Above this degree, the number of fill edges is replaced by its upper bound, which takes constant time."""


def build_elimination_tree(clauses: Clauses) -> EliminationTree:
    """Return the tree of a min-fill order of the variables in `clauses`, which are numbered from 1.

    Unsampled variables get no precedence. Eliminating a carry chain first would join all its inputs in one clique, and
    lose the interleaving of the operands' bits that keeps the diagram of a sum or a comparison small.
    """
    neighbors: dict[int, set[int]] = defaultdict(set)
    for clause in clauses:
        variables = set(map(abs, clause))
        for variable in variables:
            neighbors[variable] |= variables - {variable}

    def compute_priority(variable: int) -> tuple[int, int, int]:
        adjacent = neighbors[variable]
        degree = len(adjacent)
        fill = (
            sum(len(adjacent - neighbors[other]) - 1 for other in adjacent) if degree < _MAX_FILL_DEGREE else degree**2
        )
        return fill, degree, variable

    priorities = {variable: compute_priority(variable) for variable in neighbors}
    heap = sorted(priorities.values())
    bags: dict[int, set[int]] = {}
    while heap:
        priority = heapq.heappop(heap)
        variable = priority[-1]
        if variable in bags or priority != priorities[variable]:
            continue
        bag = bags[variable] = neighbors.pop(variable)
        for other in bag:
            neighbors[other] |= bag
            neighbors[other] -= {other, variable}
        for other in bag:
            priorities[other] = compute_priority(other)
            heapq.heappush(heap, priorities[other])
    indices = {variable: index for index, variable in enumerate(bags)}
    return {variable: min(bag, key=indices.__getitem__, default=ROOT) for variable, bag in bags.items()}


def list_in_preorder(tree: EliminationTree) -> list[int]:
    """Return the variables depth-first. The largest subtree comes last, so that few ancestors remain relevant."""
    subtree_sizes = dict.fromkeys([ROOT, *tree], 1)
    children = defaultdict(list)
    for variable, parent in tree.items():
        subtree_sizes[parent] += subtree_sizes[variable]
        children[parent].append(variable)
    order, stack = [], [ROOT]
    while stack:
        order.append(stack.pop())
        stack += sorted(children[order[-1]], key=subtree_sizes.__getitem__, reverse=True)
    return order[1:]
