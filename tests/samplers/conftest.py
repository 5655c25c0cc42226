import shlex
import sys
import tempfile
from pathlib import Path

import pytest

from samplercheck.engine.builder import read_problem
from samplercheck.records.settings import Settings
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.runtime.task_runner import Deadline, TaskRunner
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.registry import build_adapter
from samplercheck.samplers.spec import SamplerSpec
from tests.samplers.known_formulas import FORMULAS


@pytest.fixture(scope="package")
def load_test_problem(tmp_path_factory):
    """Return a cached loader that takes a key of FORMULAS or DIMACS text."""
    directory = tmp_path_factory.mktemp("formulas")
    problems_by_name = {}

    def load_problem(name):
        if name not in problems_by_name:
            path = directory / f"{name if name in FORMULAS else len(problems_by_name)}.cnf"
            path.write_text(FORMULAS.get(name, name))
            problems_by_name[name] = read_problem(path, Settings(), TaskRunner(InProcessExecutor(), Deadline()))
        return problems_by_name[name]

    return load_problem


@pytest.fixture
def make_adapter(load_test_problem):
    return lambda spec, name="plain", **options: build_adapter(
        Request(SamplerSpec.parse(spec), load_test_problem(name), **options)
    )


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch, single_worker_pool):
    """Give each test a separate working directory and temporary directory."""
    directory = tmp_path / "scratch"
    directory.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(directory))
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.fixture
def write_script(tmp_path):
    """Write an executable shell script."""

    def write_executable(body, name="sampler"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return write_executable


@pytest.fixture
def write_program_stub(write_script):
    """Write an executable that runs the named stub of `program_stubs.py`."""
    stub_path = Path(__file__).with_name("program_stubs.py")
    return lambda name: write_script(f'exec {shlex.join([sys.executable, "-IS", str(stub_path), name])} "$@"', name)
