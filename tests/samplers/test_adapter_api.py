"""A third-party distribution subclasses the documented adapter classes and registers them as entry points."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from samplercheck.core.column_map import ColumnMap
from samplercheck.samplers.adapter import About, Adapter, Request
from samplercheck.samplers.programs.base import KnownProgram, ProgramInvocation
from samplercheck.samplers.spec import SamplerSpec
from tests.conftest import REPOSITORY_ROOT

PLUGIN_SOURCE = """
import numpy as np

from samplercheck.samplers.adapter import About, Adapter, Request
from samplercheck.samplers.programs.base import KnownProgram


class ConstantAdapter(Adapter):
    about = About("Sets every free column to `value`")
    options = ("value",)

    def __init__(self, request: Request):
        self.version = "3.1"
        self.batch = 7
        self._column_count = request.cnf(self.about).dimensions
        self._value = request.spec.parse_options(self.options)["value"] == "true"

    def draw(self, subcube, count, seed):
        rows = np.full((count, self._column_count), self._value)
        for literal in subcube:
            rows[:, abs(literal) - 1] = literal > 0
        return rows


class BitsProgram(KnownProgram):
    usual_name = "bits-sampler"

    def argv(self, job):
        assert job.input.parent == job.output.parent == job.folder and 0 < job.seed < 2**31 - 1
        return [str(self.binary.path), str(job.input), str(job.output), str(job.rows), *map(str, job.subcube)]

    def parse(self, text, job):
        table = np.array([[bit == "1" for bit in line] for line in text.decode().split()])
        return self.layout.select_sampled_columns(table)
"""
ENTRY_POINTS = """
[samplercheck.samplers]
constant = external_adapters:ConstantAdapter
bits = external_adapters:BitsProgram
"""
# Column 1 is variable 3, so the subcube (-1,) reaches the program as the unit clause -3.
FORMULA = "p cnf 3 1\nc ind 3 1 0\n1 2 0\n"
BITS_SCRIPT = 'if grep -qx -- "-3 0" "$1"; then row=110; else row=011; fi; yes $row | head -n "$3" > "$2"'


@pytest.fixture
def installed_plugin(tmp_path, monkeypatch, write_script):
    site_directory = tmp_path / "site"
    metadata_directory = site_directory / "external_adapters-1.0.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Name: external-adapters\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(ENTRY_POINTS)
    (site_directory / "external_adapters.py").write_text(PLUGIN_SOURCE)
    monkeypatch.syspath_prepend(site_directory)
    monkeypatch.setenv("PYTHONPATH", str(site_directory), prepend=os.pathsep)
    monkeypatch.setenv("PATH", str(write_script(BITS_SCRIPT, "bin/bits-sampler").parent), prepend=os.pathsep)
    yield
    sys.modules.pop("external_adapters", None)


@pytest.mark.usefixtures("installed_plugin")
@pytest.mark.parametrize(("spec", "expected_row"), [("constant:value=true", [True, True]), ("bits", [True, False])])
def test_plugin_adapter_draws_with_and_without_a_subcube(make_adapter, spec, expected_row):
    adapter = make_adapter(spec, FORMULA)
    assert adapter.draw((), 3, 1).tolist() == [expected_row] * 3
    assert adapter.draw((-1,), 2, 1).tolist() == [[False, True]] * 2


@pytest.mark.usefixtures("installed_plugin")
@pytest.mark.slow
def test_cli_compares_plugin_adapters_in_a_worker(run_cli, load_test_problem):
    samplers = ["--test", "constant:value=true", "--ref", "bits:binary=bin/bits-sampler"]
    options = ["--method", "output", "--epsilon", 0.3, "--seed", 1, "--jobs", 1, "--json", "report.json"]
    run_cli("tv", load_test_problem(FORMULA).path, *samplers, *options)
    report = json.loads(Path("report.json").read_text())
    assert report["test"]["version"] == "3.1"
    # The two samplers have disjoint supports, so the distance is 1.
    assert report["output"]["lower"] > 0.3 and report["output"]["upper"] == 1


@pytest.mark.usefixtures("installed_plugin")
def test_documented_members_exist(make_adapter):
    section = (REPOSITORY_ROOT / "docs" / "adapters.md").read_text()
    program = make_adapter("bits", FORMULA)
    assert isinstance(program, Adapter) and isinstance(program, KnownProgram) and isinstance(program.layout, ColumnMap)
    owners = {
        "Adapter": program,
        "KnownProgram": program,
        "About": About,
        "Request": Request,
        "request.spec": SamplerSpec.parse("bits"),
        "job": ProgramInvocation,
        "layout": program.layout,
    }
    tables = dict(re.findall(r"(?m)^\| member of `([\w.]+)` .*\n((?:\|.*\n)+)", section))
    assert tables.keys() == owners.keys()
    for owner_name, table in tables.items():
        member_names = re.findall(r"`(\w+)[^`]*`", " ".join(line.split("|")[1] for line in table.splitlines()))
        assert member_names
        assert [name for name in member_names if not hasattr(owners[owner_name], name)] == []
