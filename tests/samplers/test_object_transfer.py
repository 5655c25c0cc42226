import importlib
import pickle
import sys

from samplercheck.samplers.user.object_transfer import try_pickle_sampler

MODULE_SOURCE = """
import functools

BIAS = 0


@functools.cache
def compute_bias(depth):
    return compute_bias(depth - 1) if depth else BIAS


def sample_rows():
    return compute_bias(2)
"""


def test_cached_function_keeps_patched_globals(tmp_path, monkeypatch):
    (tmp_path / "cached_sampler.py").write_text(MODULE_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("cached_sampler")
    module.BIAS = 1
    payload = try_pickle_sampler(module.sample_rows).payload
    del sys.modules["cached_sampler"]
    assert pickle.loads(payload)() == 1
