"""Each `py:` sampler has its own modules and global state."""

import gc
import os
import time
from pathlib import Path

import psutil
import pytest

import samplercheck
from samplercheck.audit.suite import read_suite
from samplercheck.runtime.subprocesses import get_cpu_seconds

CONSTANT_SAMPLER = "def draw(cnf, count, seed):\n    {}\n    return [ROW] * count\n"


def write_file(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize(
    ("module", "statement"), [("pkg/main.py", "from .core import ROW"), ("main.py", "from core import ROW")]
)
def test_two_releases_in_one_task_use_their_own_modules(load_test_problem, single_worker_pool, module, statement):
    for release, row in (("old", [1, 2]), ("new", [1, -2])):
        write_file(f"{release}/{module}", CONSTANT_SAMPLER.format(statement))
        write_file(f"{release}/pkg/__init__.py", "")
        write_file(Path(release, module).with_name("core.py"), f"ROW = {row}")
    new_spec, old_spec = (f"py:{release}/{module}:draw" for release in ("new", "old"))
    record = samplercheck.tv(
        load_test_problem("pair").path, new_spec, ref=old_spec, method="output", seed=1, executor=single_worker_pool
    )
    assert record.output.lower > 0.5


@pytest.mark.parametrize("generator", ["random", "np.random"])
def test_global_state_persists_within_a_sampler_and_is_not_shared(make_adapter, generator):
    body = f"return [[{generator}.random() < 0.5 for _ in range(2)] for _ in range(count)]"
    write_file("mine.py", f"import random, numpy as np\n{generator}.seed(0)\ndef draw(cnf, count, seed): {body}")
    first, second = make_adapter("py:mine:draw", "pair"), make_adapter("py:mine:draw", "pair")
    calls = [sampler.draw((), 32, 1).tolist() for sampler in (first, second, first, second)]
    assert calls[0] == calls[1] != calls[2] == calls[3]


def test_an_unseeded_numpy_generator_is_not_inherited(make_adapter):
    write_file("mine.py", "import numpy as np\ndraw = lambda cnf, count, seed: np.random.random((count, 2)) < 0.5")
    first, second = (make_adapter("py:mine:draw", "pair").draw((), 64, 1).tolist() for _ in range(2))
    assert first != second


def test_shared_pool_reloads_an_edited_module_with_equal_size_and_mtime(load_test_problem, single_worker_pool):
    write_file("mine.py", CONSTANT_SAMPLER.format("from core import ROW"))
    for row, expected in (("[1, -2]", [True, False]), ("[-1, 2]", [False, True])):
        write_file("core.py", f"ROW = {row}")
        os.utime("core.py", (1, 1))
        assert samplercheck.sample(
            load_test_problem("pair").path, "py:mine:draw", 1, executor=single_worker_pool
        ).rows.tolist() == [expected]


def test_one_process_serves_an_audit_and_is_terminated_afterwards(load_test_problem, single_worker_pool):
    source = "import os, random\nwith open('pids', 'a') as log: print(os.getpid(), file=log)\n"
    source += "draw = lambda cnf, count, seed: random.Random(seed).choices([[1, 2], [-1, 2], [1, -2]], k=count)"
    write_file("mine.py", source)
    samplercheck.tv(
        load_test_problem("pair").path, "py:mine:draw", method="output", seed=1, executor=single_worker_pool
    )
    [pid] = Path("pids").read_text().split()
    gc.collect()
    samplercheck.sample(load_test_problem("pair").path, "waps", 1, executor=single_worker_pool)
    assert not psutil.pid_exists(int(pid))


def test_cpu_time_of_the_sampler_process_is_counted(make_adapter):
    write_file("mine.py", "import time\nROW = [1, 2]\n" + CONSTANT_SAMPLER.format("while time.process_time() < 0.1: 0"))
    sampler = make_adapter("py:mine:draw", "pair")
    seconds_before = get_cpu_seconds() - time.process_time()
    sampler.draw((), 1, 1)
    assert get_cpu_seconds() - time.process_time() - seconds_before > 0.05


@pytest.mark.parametrize("spec", ["py:pkg.main:draw", "py:pkg/main.py:draw", "cmd:python3 -m pkg.main"])
def test_a_suite_resolves_modules_from_its_own_directory(load_test_problem, make_adapter, spec):
    for directory, row in (("my: suite@1", [1, -2]), (".", [-1, 2])):
        write_file(f"{directory}/pkg/__init__.py", f"ROW = {row}")
        source = "from pkg import ROW\nprint(*ROW)\n" + CONSTANT_SAMPLER.format("pass")
        write_file(f"{directory}/pkg/main.py", source)
    write_file("my: suite@1/suite.yaml", f"formulas: ['{load_test_problem('pair').path}']\ntest: '{spec}'")
    resolved_spec = read_suite("my: suite@1/suite.yaml").specs["test"]
    assert make_adapter(resolved_spec, "pair").draw((), 1, 1).tolist() == [[True, False]]


def test_a_suite_does_not_fall_back_to_the_working_directory(load_test_problem):
    write_file("only_here.py", CONSTANT_SAMPLER.format("pass"))
    write_file("suite/suite.yaml", f"formulas: ['{load_test_problem('pair').path}']\ntest: 'py:only_here:draw'")
    with pytest.raises(samplercheck.InputError, match="cannot find the Python module"):
        read_suite("suite/suite.yaml")


@pytest.mark.parametrize("file_name", ["random.py", "my.sampler.py", "psutil.py"])
def test_a_file_name_does_not_select_another_module(make_adapter, file_name):
    write_file(f"code/{file_name}", CONSTANT_SAMPLER.format("from yaml import ROW"))
    write_file("code/yaml.py", "ROW = [1, -2]")
    assert make_adapter(f"py:code/{file_name}:draw", "pair").draw((), 1, 1).tolist() == [[True, False]]


def test_a_symlink_names_the_package(make_adapter):
    write_file("release-2/__init__.py", "ROW = [1, -2]")
    write_file("release-2/main.py", CONSTANT_SAMPLER.format("from pkg import ROW"))
    Path("pkg").symlink_to("release-2")
    assert make_adapter("py:pkg/main.py:draw", "pair").draw((), 1, 1).tolist() == [[True, False]]
