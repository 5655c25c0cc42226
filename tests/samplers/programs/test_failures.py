"""Failure handling for samplers that run as real child processes."""

import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import samplercheck
from samplercheck import SamplerError

PRINT_ROWS_COMMAND = 'yes "1 2 0" | head -n "$2"'
ARGUMENTS = "{cnf} {count} {seed}"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def read_integers(path):
    return list(map(int, path.read_text().split())) if path.exists() else []


def write_python_sampler(body):
    imports = "import ctypes, os, pathlib, random, re, subprocess, sys, time"
    Path("faulty.py").write_text(f"{imports}\ndef draw(cnf, count, seed):\n    {body}\n")
    return "py:faulty:draw"


@pytest.fixture
def get_failure_message(load_test_problem, single_worker_pool):
    def run_failing_sampler(spec, run=samplercheck.sample, **options):
        with pytest.raises(SamplerError) as error_info:
            run(load_test_problem("pair").path, spec, seed=1, executor=single_worker_pool, **options)
        assert error_info.value.exit_code == 4
        return str(error_info.value)

    return run_failing_sampler


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("sleep 600", "ran past the 1 s limit"),
        ("kill -SEGV $$", "signal 11"),
        (f"{PRINT_ROWS_COMMAND}; exit 3", "exited with code 3"),
        (r"printf 'junk \033[2J\377\n'", "expected signed literals"),
        ("echo 1 2 0", "returned 1 of 200 samples"),
    ],
)
def test_program_failure_reports_reason_log_and_input(get_failure_message, write_script, body, reason):
    program = write_script(f"echo 'sampler output' >&2; {body}")
    message = get_failure_message(f"cmd:{program} {ARGUMENTS}", given=[-1], call_timeout=1 if "sleep" in body else 60)
    assert reason in message and "| sampler output" in message and "\033" not in message
    [saved_input] = Path(message.partition("is kept in ")[2].partition("\n")[0]).glob("*.cnf")
    assert saved_input.read_text() == "p cnf 2 2\nc ind 1 2 0\n1 2 0\n-1 0\n"


@pytest.mark.parametrize("body", ["yes", "yes >&2", "yes > log"])
def test_output_size_limit_terminates_the_program(get_failure_message, write_script, body):
    assert "wrote more than 64 MiB" in get_failure_message(f"cmd:{write_script(body)} {ARGUMENTS}")


def test_missing_output_and_exec_failure_are_reported(get_failure_message, write_script):
    program = write_script("")
    assert "wrote no sample file" in get_failure_message(f"cmd:{program} {{out}}")
    program.write_bytes(b"\0\1")
    assert "could not be started" in get_failure_message(f"cmd:{program}")


def test_a_crash_for_one_seed_ends_the_audit_and_can_be_reproduced(
    run_cli, load_test_problem, write_script, scratch_directory
):
    program = write_script(
        f'[ $(($3 % 19)) = 0 ] && echo "bad seed $3" >&2 && exit 7; {PRINT_ROWS_COMMAND}', "it's $odd"
    )
    spec = f"cmd:{shlex.quote(str(program))} {ARGUMENTS}"
    message = run_cli("tv", load_test_problem("pair").path, "--test", spec, "--seed", 1, "--jobs", 1, code=4).stderr
    rerun = subprocess.run(message.partition("Reproduce with: ")[2], shell=True, capture_output=True, text=True)
    assert rerun.returncode == 7 and f"| {rerun.stderr}" in message
    assert [path.name.startswith("samplercheck-failure-") for path in scratch_directory.iterdir()] == [True]


@pytest.mark.parametrize("is_deterministic", [True, False])
def test_call_is_retried_only_for_a_deterministic_sampler(
    load_test_problem, single_worker_pool, get_failure_message, tmp_path, is_deterministic
):
    log = tmp_path / "seeds"
    generator = "random.Random(seed)" if is_deterministic else "random"
    spec = write_python_sampler(
        f"log = open({str(log)!r}, 'a+'); print(seed, file=log); log.seek(0); assert len(log.readlines()) != 20; "
        f"return {generator}.choices([[1, 2], [-1, 2], [1, -2]], k=count)"
    )
    if is_deterministic:
        assert (
            samplercheck.tv(
                load_test_problem("pair").path, spec, method="output", seed=1, executor=single_worker_pool
            ).output.lower
            == 0
        )
        assert read_integers(log)[19] == read_integers(log)[20]
    else:
        assert "raised AssertionError" in get_failure_message(spec, samplercheck.tv, method="output")
        assert read_integers(log).count(read_integers(log)[19]) == 1


def test_ignored_unit_clauses_are_detected(get_failure_message, write_script):
    assert "ignores the constraints added to its input" in get_failure_message(
        f"cmd:{write_script(PRINT_ROWS_COMMAND)} {ARGUMENTS}", given=[-1]
    )


@pytest.mark.seed_probe_delays
def test_clock_seeded_sampler_is_rejected(get_failure_message):
    spec = write_python_sampler("return random.Random(int(time.time())).choices([[1, 2], [-1, 2], [1, -2]], k=count)")
    assert "--pace" in get_failure_message(spec, samplercheck.tv)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("re.match('(a*)*b', 'a' * 99)", "ran past the 1 s limit"),
        ("ctypes.string_at(0)", "signal 11"),
        ("os._exit(255)", "exited with code 255"),
        ("sys.exit(0)", "raised SystemExit"),
        ("1 / 0", "raised ZeroDivisionError"),
        ("return [[1, 2]]", "returned 1 of 16 samples"),
        ("[print('sampler output' * 99) for _ in iter(int, 1)]", "wrote more than 64 MiB"),
    ],
)
def test_python_sampler_failure_reports_reason_and_log(get_failure_message, body, reason):
    message = get_failure_message(
        write_python_sampler(f"print('sampler output'); {body}"), call_timeout=1 if "limit" in reason else 60
    )
    assert reason in message and "sampler output" in message and "Reproduce with: samplercheck sample" in message


def test_a_killed_worker_changes_no_result(load_test_problem, single_worker_pool, tmp_path):
    path = load_test_problem("pair").path
    marker_path = tmp_path / "killed"
    spec = write_python_sampler(
        f"mark = pathlib.Path({str(marker_path)!r}); mark.exists() or (mark.touch(), os.kill(os.getpid(), 9)); "
        "return random.Random(seed).choices([[1, 2], [-1, 2], [1, -2]], k=count)"
    )
    rows_after_kill, expected_rows = (
        samplercheck.sample(path, spec, 100, seed=1, executor=single_worker_pool).rows.tolist() for _ in range(2)
    )
    assert marker_path.exists() and rows_after_kill == expected_rows


def test_child_processes_are_terminated_after_a_run(load_test_problem, write_script, tmp_path, scratch_directory):
    pid_file = tmp_path / "pids"
    spec = write_python_sampler(
        f"print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid, file=open({str(pid_file)!r}, 'a')); "
        "return [[1, 2]] * count"
    )
    with samplercheck.workers(1) as pool:
        program = write_script(f"sleep 600 & echo $! >> {shlex.quote(str(pid_file))}; {PRINT_ROWS_COMMAND}")
        samplercheck.sample(load_test_problem("pair").path, f"cmd:{program} {ARGUMENTS}", executor=pool)
        wait_until(lambda: not is_running(read_integers(pid_file)[0]))
        samplercheck.sample(load_test_problem("pair").path, spec, executor=pool)
    assert (
        len(read_integers(pid_file)) == 2
        and not any(map(is_running, read_integers(pid_file)))
        and not list(scratch_directory.iterdir())
    )


@pytest.mark.parametrize(
    ("kind", "signal_number"),
    [("cmd", signal.SIGINT), ("py", signal.SIGTERM), ("cmd", signal.SIGKILL), ("py", signal.SIGKILL)],
)
def test_signal_removes_child_processes_and_scratch_files(
    cli_path, load_test_problem, write_script, tmp_path, scratch_directory, kind, signal_number
):
    pid_file = tmp_path / "pids"
    blocking_script = write_script(f"sleep 600 & echo $! $$ >> {shlex.quote(str(pid_file))}; wait")
    # The regular expression holds the GIL, which blocks the worker's other threads.
    body = f"subprocess.Popen([{str(blocking_script)!r}], start_new_session=True); re.match('(a*)*b', 'a' * 99)"
    spec = f"cmd:{blocking_script} {ARGUMENTS}" if kind == "cmd" else write_python_sampler(body)
    argv = [cli_path, "tv", load_test_problem("pair").path, "--test", spec, "--jobs", "1"]
    with subprocess.Popen(argv, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            wait_until(lambda: read_integers(pid_file))
            descendant_pids = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        finally:
            os.kill(process.pid, signal_number)
    if signal_number == signal.SIGKILL:
        wait_until(lambda: not any(map(is_running, descendant_pids)))
    assert process.returncode == (-9 if signal_number == signal.SIGKILL else 130)
    assert (
        set(read_integers(pid_file)) < set(descendant_pids)
        and not any(map(is_running, descendant_pids))
        and not list(scratch_directory.iterdir())
    )
