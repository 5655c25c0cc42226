import pytest

from samplercheck.problems.loaders.registry import load_problem
from samplercheck.runtime.executor import InProcessExecutor
from samplercheck.runtime.task_runner import Deadline, TaskRunner


@pytest.fixture(autouse=True)
def require_z3():
    pytest.importorskip("z3")


@pytest.fixture
def write_script(tmp_path):
    def write_file(text, name="constraints.smt2"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_file


@pytest.fixture
def load_script(write_script):
    """A function that loads SMT-LIB text, or any other source, as a problem."""

    def load_source(source, sampling_set=None):
        source = write_script(source) if isinstance(source, str) else source
        runner = TaskRunner(InProcessExecutor(), Deadline())
        return load_problem(source, runner, compile_timeout=60, sampling_set=sampling_set)

    return load_source
