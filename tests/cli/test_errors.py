import os
import subprocess
import sys

import click
import pytest

from samplercheck import InputError, workers
from samplercheck.cli.main import COMMANDS, main
from samplercheck.runtime import numba_cache


@pytest.mark.parametrize("name", COMMANDS)
def test_every_single_valued_option_is_refused_when_repeated(invoke_cli, name):
    options = [parameter for parameter in main.get_command(None, name).params if isinstance(parameter, click.Option)]
    single_valued = [option.opts[0] for option in options if not (option.multiple or option.is_flag)]
    assert single_valued
    for option in single_valued:
        assert f"'{option}' takes one value" in invoke_cli([name, option, "1", f"{option}=2"], 2).stderr


@pytest.mark.parametrize(
    ("error", "exit_code"),
    [
        (KeyError("injected"), 5),
        (EOFError(), 5),
        (SystemExit(1), 5),
        (SystemExit(0), 5),
        (click.FileError("injected"), 2),
        (BrokenPipeError(32, "injected"), 2),
        (click.Abort(), 130),
    ],
)
def test_no_exception_exits_with_a_verdict_code(invoke_cli, monkeypatch, error, exit_code):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr("samplercheck.audit.gate.gate", raise_error)
    command_line = "gate f.cnf --test waps --max-tv 0.5"
    message = invoke_cli(command_line, exit_code).stderr
    assert "Traceback" not in message and ("SAMPLERCHECK_TRACEBACK=1" in message) == (exit_code == 5)
    monkeypatch.setenv("SAMPLERCHECK_TRACEBACK", "1")
    assert ("in raise_error" in invoke_cli(command_line, exit_code).stderr) == (exit_code == 5)


def test_usage_error_exits_2_when_stderr_is_a_closed_pipe(cli_path):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "w") as pipe:
        assert subprocess.run([cli_path, "gate", "--no-such-option"], stderr=pipe).returncode == 2


def test_tls_scheduler_without_settings_is_an_input_error():
    with pytest.raises(InputError, match="ca-file"), workers(scheduler="tls://127.0.0.1:1"):
        pass


def test_numba_cache_is_temporary_only_if_no_directory_is_writable(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.delitem(sys.modules, "numba.core.config", raising=False)
    numba_cache.ensure_cache_directory()
    assert os.environ["NUMBA_CACHE_DIR"] == str(tmp_path)
    monkeypatch.setattr(os, "access", lambda _, mode: mode == os.F_OK)
    numba_cache.ensure_cache_directory()
    assert "samplercheck-numba-" in os.environ["NUMBA_CACHE_DIR"]
