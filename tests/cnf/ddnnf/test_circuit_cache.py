import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from samplercheck.cnf.ddnnf import circuit_cache
from samplercheck.cnf.ddnnf.circuit import Circuit
from samplercheck.cnf.ddnnf.circuit_cache import CountedCircuit, compute_cache_key, read_entry, write_entry
from samplercheck.cnf.ddnnf.compiler import CompilationError, compile_formula
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs

FORMULA = parse_dimacs("p cnf 5 3\nc ind 4 1 2 3 0\n1 2 0\n-2 3 5 0\nx1 4 5 0\n")
TRUE_ENTRY = CountedCircuit(Circuit(8, np.zeros(1, np.bool_), np.zeros(2, np.int32), np.zeros(0, np.int32)), 16)


@pytest.fixture(autouse=True)
def entry_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("SAMPLERCHECK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "circuits"


def test_hit_starts_no_process_and_gives_the_same_rows_under_any_weights(entry_directory, monkeypatch):
    weighted = replace(FORMULA, weights=np.tile([0.25, 0.75], (4, 1)))
    expected_rows = compile_formula(weighted, 60).draw((), 200, 1)
    monkeypatch.setattr("subprocess.Popen", None)
    assert (compile_formula(weighted, 60).draw((), 200, 1) == expected_rows).all()
    assert compile_formula(FORMULA, 60).weights is None
    assert [path.stat().st_mode & 0o077 for path in (entry_directory, *entry_directory.iterdir())] == [0, 0]


def test_key_depends_on_all_content_and_on_the_pipeline_version(monkeypatch):
    variants = [
        FORMULA,
        replace(FORMULA, variable_count=6),
        replace(FORMULA, clauses=-FORMULA.clauses),
        replace(FORMULA, xors=((-1, 4, 5),)),
        replace(FORMULA, sampling_set=FORMULA.sampling_set[::-1]),
        replace(FORMULA, sampling_set=FORMULA.sampling_set[:3]),
    ]
    keys = set(map(compute_cache_key, variants))
    monkeypatch.setattr(circuit_cache, "_PIPELINE_VERSION", 0)
    assert len(keys | {compute_cache_key(FORMULA)}) == len(variants) + 1


def test_truncated_altered_and_renamed_entries_are_misses(entry_directory):
    write_entry("a", TRUE_ENTRY)
    path = entry_directory / "a.circuit"
    content = path.read_bytes()
    assert read_entry("a").model_count == 16
    (entry_directory / "b.circuit").write_bytes(content)
    assert read_entry("b") is None
    for index in range(0, len(content), 37):
        for damaged in content[:index], content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :]:
            path.write_bytes(damaged)
            assert read_entry("a") is None


def test_wrong_circuit_with_a_valid_checksum_is_replaced(entry_directory):
    compile_formula(FORMULA, 60)
    key = next(entry_directory.iterdir()).stem
    write_entry(key, TRUE_ENTRY)
    assert 2 ** compile_formula(FORMULA, 60).log2_solutions == pytest.approx(10)
    assert read_entry(key).model_count == 10


def test_timeout_is_not_cached(entry_directory):
    with pytest.raises(CompilationError):
        compile_formula(FORMULA, 1e-6)
    assert not list(entry_directory.glob("*"))


@pytest.mark.parametrize("limit", ["_MAX_TOTAL_BYTES", "_MAX_ENTRY_COUNT"])
def test_least_recently_used_entry_is_evicted(limit, entry_directory, monkeypatch):
    for modification_time, key in enumerate("ab"):
        write_entry(key, TRUE_ENTRY)
        os.utime(entry_directory / f"{key}.circuit", (modification_time, modification_time))
    entry_bytes = (entry_directory / "a.circuit").stat().st_size
    monkeypatch.setattr(circuit_cache, limit, 2 * entry_bytes if limit == "_MAX_TOTAL_BYTES" else 2)
    (entry_directory / "notes.txt").touch()
    read_entry("a")
    write_entry("c", TRUE_ENTRY)
    assert sorted(path.name for path in entry_directory.iterdir()) == ["a.circuit", "c.circuit", "notes.txt"]


def test_concurrent_writers_never_expose_a_partial_entry():
    def write_and_read_entry(_):
        write_entry("a", TRUE_ENTRY)
        return read_entry("a").model_count

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read_entry, range(100))) == {16}


@pytest.mark.parametrize("cause", ["disabled", "not a directory", "writable by others", "no home"])
def test_unusable_cache_stores_nothing(cause, entry_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if cause == "disabled":
        monkeypatch.setenv("SAMPLERCHECK_NO_CACHE", "1")
    elif cause == "not a directory":
        entry_directory.parent.touch()
    elif cause == "writable by others":
        entry_directory.mkdir(parents=True)
        entry_directory.chmod(0o777)
    else:
        for variable in "SAMPLERCHECK_CACHE_DIR", "XDG_CACHE_HOME", "HOME":
            monkeypatch.delenv(variable, raising=False)
        monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    write_entry("a", TRUE_ENTRY)
    assert read_entry("a") is None
    assert not list(tmp_path.rglob("*.circuit"))
