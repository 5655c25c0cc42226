import shlex

import pytest


@pytest.fixture
def invoke_cli(run_cli_in_process, tmp_path, monkeypatch):
    """Return a function that runs a command line in this process. The working directory contains f.cnf."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.cnf").write_text("p cnf 3 1\n1 2 3 0\n")

    def run_command(command_line, exit_code=0):
        arguments = shlex.split(command_line) if isinstance(command_line, str) else command_line
        return run_cli_in_process(*arguments, code=exit_code)

    return run_command
