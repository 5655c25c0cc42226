from collections import Counter

import numpy as np
import pytest

from samplercheck.core import call_store
from samplercheck.core.packed_rows import compute_row_keys, flatten_calls, pack_rows


@pytest.mark.parametrize("column_count", [0, 5, 64, 150])
@pytest.mark.parametrize("max_rows_per_sort", [50, 10**6])
def test_key_counts_across_chunks_and_passes_match_counter(column_count, max_rows_per_sort, monkeypatch):
    monkeypatch.setattr(call_store, "_MAX_ROWS_PER_SORT", max_rows_per_sort)
    generator = np.random.default_rng(column_count)
    calls = pack_rows(generator.random((300, column_count)) < 0.5)[generator.integers(300, size=(40, 9))]
    store = call_store.CallStore().append_chunks(calls[:7], calls[7:8]).append_chunks(calls[8:])
    counts = Counter(row.tobytes() for row in flatten_calls(calls))
    for is_repeated_only in (False, True):
        keys = store.find_keys(repeated_only=is_repeated_only)
        rows = store.find_rows_by_key(keys)
        assert (compute_row_keys(rows) == keys).all()
        actual_counts = dict(zip((row.tobytes() for row in rows), store.count_keys(keys), strict=True))
        assert actual_counts == {row: count for row, count in counts.items() if count > 1 or not is_repeated_only}
        counts_per_call = (calls[None] == rows[:, None, None]).all(axis=-1).sum(axis=-1)
        assert (store.count_within_call_pairs(keys) == (counts_per_call * (counts_per_call - 1)).sum(axis=1)).all()


def test_random_rows_are_whole_calls_from_every_chunk():
    calls = np.arange(60, dtype=np.uint8).reshape(20, 3, 1)
    store = call_store.CallStore((calls[:5], calls[5:]))
    all_calls = store.select_random_rows(1000, np.random.default_rng(0)).reshape(20, 3)
    assert sorted(all_calls.tolist()) == calls[..., 0].tolist()
    assert store.select_random_rows(10, np.random.default_rng(0)).shape == (9, 1)
