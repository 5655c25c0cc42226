import gc
import importlib.util
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import samplercheck
from samplercheck.cli.main import main
from samplercheck.cnf.ddnnf import backends
from samplercheck.runtime.resource_limits import count_usable_cores

# Set before numpy is imported: tests run in parallel, and idle BLAS threads would busy-wait on other cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

pytest_plugins = ["tests.support.batch_fixtures", "tests.support.explain_fixtures"]

REPOSITORY_ROOT = Path(__file__).parent.parent
FEATURES_CNF = REPOSITORY_ROOT / "examples" / "features.cnf"

_OPTIONAL_MODULES = ("pycmsgen", "pyunigen", "distributed", "z3")
"""The modules for which samplercheck reports "MODULE is not installed"."""


def pytest_configure(config):
    """Give the session its own circuit cache, which xdist workers and child processes inherit."""
    if not hasattr(config, "workerinput"):
        cache_directory = tempfile.TemporaryDirectory(prefix="samplercheck-test-cache-")
        config.add_cleanup(cache_directory.cleanup)
        os.environ["SAMPLERCHECK_CACHE_DIR"] = cache_directory.name
        os.environ.pop("SAMPLERCHECK_NO_CACHE", None)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, because many tests wait for a child process or a timeout."""
    return count_usable_cores() + 1


def pytest_collection_finish():
    # Otherwise each full garbage collection traverses every imported module and collected test.
    gc.freeze()


def pytest_itemcollected(item):
    for module in [module for marker in item.iter_markers("requires") for module in marker.args]:
        if importlib.util.find_spec(module) is None:
            item.add_marker(pytest.mark.skip(reason=f"{module} is not installed"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Skip a test that fails with samplercheck's error for an optional module, if that module is indeed absent."""
    report = yield
    if report.failed and call.excinfo:
        for module in _OPTIONAL_MODULES:
            reason = f"{module} is not installed"
            if reason in str(call.excinfo.value) and importlib.util.find_spec(module) is None:
                report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1] + 1, reason)
    return report


@pytest.fixture
def use_bdd_backends(monkeypatch):
    """Compile and count in this process as if neither d4solver nor pyganak were installed."""
    monkeypatch.setattr(backends, "select_compiler", lambda: backends.BDD_COMPILER)
    monkeypatch.setattr(backends, "select_counter", lambda: backends.BDD_COUNTER)


@pytest.fixture(scope="session")
def shared_data_directory():
    """The directory of third-party formulas and known answers. The test is skipped if it is absent."""
    directory = REPOSITORY_ROOT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("no ../shared/data beside this checkout")
    return directory


@pytest.fixture(scope="session")
def cli_path():
    return str(Path(sys.executable).with_name("samplercheck"))


@pytest.fixture
def run_cli(cli_path, tmp_path):
    """A function that runs the CLI in `tmp_path`, and asserts exit code `code` and no traceback."""

    def run_command(*arguments, code=0, **options):
        options.setdefault("cwd", tmp_path)
        result = subprocess.run(
            [cli_path, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
        )
        assert result.returncode == code, result.stdout + result.stderr
        assert not result.stderr.startswith("Traceback") and "\nTraceback" not in result.stderr
        return result

    return run_command


def borrow_pool(pool):
    """Return an executor that submits to `pool`, and leaves it open when closed."""
    return SimpleNamespace(submit=pool.submit, cancel_tasks=pool.cancel_tasks, close=lambda: None)


@pytest.fixture
def run_cli_in_process(executor, tmp_path, monkeypatch):
    """Like `run_cli`, but in this process and on the shared executor, which saves seconds of imports per call."""

    def run_command(*arguments, code=0, cwd=tmp_path):
        with monkeypatch.context() as patch:
            patch.chdir(cwd)
            patch.setattr("samplercheck.audit.workers.ProcessPool", lambda *_: borrow_pool(executor))
            patch.setattr(signal, "signal", lambda *_: None)
            result = CliRunner().invoke(main, [*map(str, arguments)], prog_name="samplercheck", catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run_command


@pytest.fixture(scope="session")
def executor():
    """One process pool for all tests, because worker startup dominates the cost of a small audit."""
    with samplercheck.workers(2) as pool:
        yield pool


@pytest.fixture(scope="session")
def single_worker_pool():
    with samplercheck.workers(1) as pool:
        yield pool


@pytest.fixture(autouse=True)
def share_seed_check_worker(single_worker_pool, monkeypatch):
    """The seed check starts a new worker for each audit. Give it one process that is not in `executor`."""
    monkeypatch.setattr("samplercheck.checks.seeding.ProcessPool", lambda *_: borrow_pool(single_worker_pool))


@pytest.fixture
def write_cnf(tmp_path):
    def write_file(text, name="formula.cnf"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_file
