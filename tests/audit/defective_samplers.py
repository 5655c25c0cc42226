"""Samplers aimed at the guards on dependence, for formulas that have only unit clauses."""

import numpy as np


def apply_unit_clauses(formula, rows):
    for [literal] in formula.clauses:
        rows[:, abs(literal) - 1] = literal > 0
    return rows


def sample_exact(formula, count, seed):
    return apply_unit_clauses(formula, np.random.default_rng(seed).random((count, formula.variables)) < 0.5)


def sample_sorted(formula, count, seed, surplus=1):
    return np.array(sorted(sample_exact(formula, surplus * count, seed).tolist()))


def sample_unseeded(formula, count, seed):
    return sample_exact(formula, count, None)


def sample_seed_modulo(formula, count, seed, modulus, surplus=1):
    return sample_exact(formula, surplus * count, seed % modulus)


def sample_sorted_constant(formula, count, seed):
    return sample_sorted(formula, count, 5)


def sample_enumeration(formula, count, seed):
    """Count upward from one of two offsets."""
    numbers = np.arange(count) + seed % 2
    return apply_unit_clauses(formula, numbers[:, None] >> np.arange(formula.variables) & 1 == 1)


def sample_cached_fallback(formula, count, seed):
    """Return one cached call for a tenth of the seeds."""
    return sample_exact(formula, count, seed if seed % 10 else 0)


def sample_shuffled_blocks(formula, count, seed):
    """Return one of 500 fixed sets of rows, in a random order."""
    return np.random.default_rng(seed).permutation(sample_exact(formula, count, seed % 500))


def sample_pool_window(formula, count, seed, pool_size):
    """Return consecutive rows of a fixed pool, so that calls overlap without being equal."""
    block_index, offset = divmod(seed % pool_size, count)
    blocks = [sample_exact(formula, count, (block_index + step) % (pool_size // count)) for step in (0, 1)]
    return np.concatenate(blocks)[offset : offset + count]


def sample_duplicates(formula, count, seed, copies):
    return sample_exact(formula, count, seed).repeat(copies, axis=0)[:count]


def sample_cycle(formula, count, seed):
    return sample_exact(formula, 3, seed)[np.arange(count) % 3]


def sample_unthinned_chain(formula, count, seed):
    """Start from an exact row, and flip one variable for each further row."""
    generator = np.random.default_rng(seed)
    flips = np.eye(formula.variables, dtype=bool)[generator.integers(formula.variables, size=count)]
    flips[0] = generator.random(formula.variables) < 0.5
    return apply_unit_clauses(formula, np.logical_xor.accumulate(flips))


chain_states = {}


def sample_persistent_chains(formula, count, seed, chain_count, flip_probability, use_seed):
    """Take four variables from chains that persist between calls and take turns. Each is uniform in the limit."""
    generator = np.random.default_rng(seed if use_seed else None)
    states = chain_states.setdefault(chain_count, list(generator.random((chain_count, 4)) < 0.5))
    states.append(states.pop(0) ^ (generator.random(4) < flip_probability))
    rows = generator.random((count, formula.variables)) < 0.5
    rows[:, :4] = states[-1]
    return apply_unit_clauses(formula, rows)


unused_numbers = []


def sample_without_replacement(formula, count, seed):
    """Cycle through a permutation of the rows with an even number of true variables, across calls."""
    if len(unused_numbers) < count:
        numbers = np.random.default_rng().permutation(2**formula.variables)
        unused_numbers.extend(numbers[np.bitwise_count(numbers) % 2 == 0].tolist())
    numbers = np.array([unused_numbers.pop() for _ in range(count)])
    return numbers[:, None] >> np.arange(formula.variables) & 1 == 1


process_generator = np.random.default_rng(0)


def sample_process_generator(formula, count, seed):
    return apply_unit_clauses(formula, process_generator.random((count, formula.variables)) < 0.5)


def sample_biased(formula, count, seed):
    rows = sample_exact(formula, count, seed)
    rows[:, 0] = np.random.default_rng(seed + 1).random(count) < 0.9
    return apply_unit_clauses(formula, rows)


def sample_biased_under_units(formula, count, seed):
    rows = sample_exact(formula, count, seed)
    rows[:, -1] |= bool(formula.clauses)
    return apply_unit_clauses(formula, rows)


def sample_wrong_forced_variable(formula, count, seed):
    """The first clause forces a variable. Negate it once unit clauses fix exactly the variables before it."""
    rows = sample_exact(formula, count, seed)
    [forced_variable] = formula.clauses[0]
    if len(formula.clauses) == forced_variable:
        rows[:, forced_variable - 1] = False
    return rows


def sample_with_bias(formula, count, seed, probability):
    """Set the first variable with `probability`."""
    rows = sample_exact(formula, count, seed)
    rows[:, 0] = np.random.default_rng(seed + 1).random(count) < probability
    return apply_unit_clauses(formula, rows)


def sample_parity_without_units(formula, count, seed):
    """Exact under unit clauses. Otherwise the first three variables have even parity, which no pair shows."""
    rows = sample_exact(formula, count, seed)
    if not formula.clauses:
        rows[:, 2] = rows[:, 0] ^ rows[:, 1]
    return rows
