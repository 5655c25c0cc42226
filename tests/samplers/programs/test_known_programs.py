"""The adapters of known programs, tested on stubs that reproduce the programs' behaviour."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from samplercheck import InputError
from samplercheck.samplers.programs.cmsgen import format_weight_line
from tests.samplers.known_formulas import SOLUTIONS, compute_distance_to_uniform

PROJECTING_PROGRAMS = ["unigen", "sts-projection", "waps", "quicksampler"]
PROGRAMS = [*PROJECTING_PROGRAMS, "cmsgen", "spur", "sts-original", "sts-signed", "kus"]


@pytest.fixture
def make_stub_spec(write_program_stub, write_script, tmp_path, monkeypatch):
    monkeypatch.setenv("STUB_TEMPORARY_FILE_LOG", str(tmp_path / "temporary_files.log"))
    monkeypatch.setattr("samplercheck.samplers.programs.quicksampler.wait_for_next_second", lambda: None)

    def make_spec(name):
        write_script("", "bin/Dsharp_PCompile" if name == "waps" else "d4")
        program = write_program_stub(name)
        program.write_text(program.read_text() + "# takes --seed\n")
        return f"{name.partition('-')[0]}:binary={program}"

    return make_spec


@pytest.mark.parametrize("name", PROGRAMS)
def test_free_variables_and_unit_clauses_are_sampled_correctly(make_adapter, make_stub_spec, name, scratch_directory):
    sampler = make_adapter(make_stub_spec(name), "free")
    outcomes = SOLUTIONS["free"]
    assert compute_distance_to_uniform(sampler.draw((), 3000, 1), outcomes) < 0.05
    rows = sampler.draw((-1, 5), 1000, 2)
    assert len(rows) >= 1000 and compute_distance_to_uniform(rows, outcomes[~outcomes[:, 0] & outcomes[:, 4]]) < 0.06
    assert not list(scratch_directory.iterdir())


@pytest.mark.parametrize("name", PROGRAMS)
def test_columns_follow_the_sampling_set(make_adapter, make_stub_spec, name):
    sampler = make_adapter(make_stub_spec(name), "projected")
    distance = compute_distance_to_uniform(sampler.draw((), 4000, 1), SOLUTIONS["projected"])
    # Three of the seven projections extend to one of the eleven solutions, and the others to two.
    assert distance == pytest.approx(0 if name in PROJECTING_PROGRAMS else 3 / 7 - 3 / 11, abs=0.04)
    assert ("ignores the sampling set" in sampler.note) == (name not in PROJECTING_PROGRAMS)


@pytest.mark.parametrize("name", ["spur", "sts-original", "unigen"])
def test_row_index_is_independent_of_row_value(make_adapter, make_stub_spec, name):
    rows = make_adapter(make_stub_spec(name)).draw((), 600, 3)
    assert rows[:11].tolist() != SOLUTIONS["plain"].tolist()
    assert compute_distance_to_uniform(rows[:200], SOLUTIONS["plain"]) < 0.2


def test_waps_receives_weights_and_its_temporary_files_are_removed(make_adapter, make_stub_spec, tmp_path):
    sampler = make_adapter(make_stub_spec("waps"), "weighted")
    sampler.draw((), 5, 1)
    assert not Path((tmp_path / "temporary_files.log").read_text().strip()).exists()
    (tmp_path / "saved").mkdir()
    sampler.save_failed_call(tmp_path / "saved", (-2,), 5, 1)
    lines = next(tmp_path.glob("saved/*/*.cnf")).read_text().splitlines()
    assert lines[:4] == ["p cnf 4 4", "c ind 1 2 3 4 0", "w 1 0.8", "w -1 0.2"] and lines[-1] == "-2 0"


@pytest.mark.parametrize(
    ("name", "formula", "message"),
    [
        *((name, "weighted", "has weights") for name in ("spur", "sts-original", "unigen", "kus", "quicksampler")),
        *((name, "xor", "has XOR lines") for name in ("spur", "sts-original", "waps", "kus", "quicksampler")),
        ("cmsgen", "small_weight", "misreads weights below 0.1"),
    ],
)
def test_unsupported_weights_and_xors_are_rejected(make_adapter, make_stub_spec, name, formula, message):
    with pytest.raises(InputError, match=message):
        make_adapter(make_stub_spec(name), formula)


@pytest.mark.parametrize(("weight", "text"), [(0.0, "0"), (1.0, "1"), (1 - 0.9, "0.1"), (1 / 3, "0.333333333")])
def test_cmsgen_weights_are_written_as_plain_decimals(weight, text):
    assert format_weight_line(7, 1 - weight, weight) == f"w 7 {text}\n"


def test_pickled_adapter_includes_the_binary(make_adapter, write_program_stub):
    program = write_program_stub("cmsgen")
    sampler = make_adapter(f"cmsgen:binary={program}")
    expected = sampler.draw((), 20, 1)
    payload = pickle.dumps(sampler)
    program.unlink()
    assert np.array_equal(pickle.loads(payload).draw((), 20, 1), expected)
