"""Search for small sets of inputs that can be flipped together, where smaller moves leave an input unchanged.

The solver's limits are safe here: a block is only a proposal, which the kernel checks exactly from either end.
"""

from itertools import cycle

import numpy as np

from samplercheck.cnf.formula import CnfFormula
from samplercheck.cnf.mcmc.limited_solver import LimitedSolver
from samplercheck.cnf.mcmc.local_moves import LocalMoves
from samplercheck.core.arrays import Int32Array
from samplercheck.core.bit_planes import ALL_BITS, unpack_bit_planes

_MAX_BLOCK_SIZE = 24
_PILOT_TRANSITIONS = 8
_SEARCHES_PER_INPUT = 8


def find_blocks(
    formula: CnfFormula, moves: LocalMoves, inputs: Int32Array, generator: np.random.Generator
) -> Int32Array:
    """Return one block of `inputs` in each row, padded by repetition. `formula` is that of the moves' circuit."""
    blocks: set[tuple[int, ...]] = set()
    with LimitedSolver(formula) as solver:
        if len(inputs) and solver.solve([]):
            planes = np.zeros((formula.variable_count + 1, 1), np.uint64)
            planes[[0, *(literal for literal in solver.get_model() if literal > 0)]] = ALL_BITS
            initial, has_moved = planes.copy(), np.zeros(len(planes), np.bool_)
            for _ in range(_PILOT_TRANSITIONS):
                moves.apply_schedule(planes, generator, reverse=False)
                has_moved |= (planes != initial)[:, 0]
            states = unpack_bit_planes(planes[inputs], 64).T
            unmoved_indices = generator.permutation(np.flatnonzero(~has_moved[inputs]))
            for index, state in zip(np.tile(unmoved_indices, _SEARCHES_PER_INPUT), cycle(states)):
                if solver.is_exhausted():
                    break
                block = _find_block(solver, np.where(state, inputs, -inputs), index, generator)
                if len(block) > 1:
                    blocks.add(tuple(sorted(inputs[block].tolist())))
                    state[block] ^= True
    return np.array([np.resize(block, _MAX_BLOCK_SIZE) for block in sorted(blocks)], np.int32).reshape(
        -1, _MAX_BLOCK_SIZE
    )


def _find_block(solver: LimitedSolver, literals: Int32Array, index: int, generator: np.random.Generator) -> list[int]:
    """The indices at which a nearby solution differs from `literals`, with `index` among them; or none.

    All other literals are assumed, and one of each unsatisfiable core is released until a solution exists.
    """
    flipped = -int(literals[index])
    assumptions = [flipped, *generator.permutation(np.delete(literals, index)).tolist()]
    for _ in range(_MAX_BLOCK_SIZE):
        is_satisfiable = solver.solve(assumptions)
        if is_satisfiable is None:
            break
        if is_satisfiable:
            return np.flatnonzero(~np.isin(literals, solver.get_model())).tolist()
        core = [literal for literal in solver.get_core() if literal != flipped]
        if not core:
            break
        assumptions.remove(core[generator.integers(len(core))])
    return []
