"""Runs every ```sh block of the manual, and every ```python block that is a whole program."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import REPOSITORY_ROOT

PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]
PLAIN_COMMAND = re.compile(r"samplercheck (?P<arguments>[\w ./:,=-]+?)(?: +# exit (?P<exit_code>\d+))?")
"""A command line that needs no shell, and so runs in this process."""
SLOW_PAGE_NAMES = {"batch.md", "explain.md", "fields.md", "gate.md", "mcmc.md", "own-sampler.md", "python.md", "tv.md"}


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW_PAGE_NAMES)) for page in PAGES],
)
def test_code_blocks_run_in_order(page, tmp_path, run_cli_in_process):
    for directory in ("examples", "configs", "scripts"):
        shutil.copytree(REPOSITORY_ROOT / directory, tmp_path / directory)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        plain_commands = [PLAIN_COMMAND.fullmatch(line) for line in block.splitlines()]
        if language == "sh" and all(plain_commands):
            for command in plain_commands:
                run_cli_in_process(*command["arguments"].split(), code=int(command["exit_code"] or 0))
            continue
        if language == "sh":
            script = re.sub(r"\s+# exit (\d+)$", r" && exit 99 || [ $? = \1 ]", block, flags=re.MULTILINE)
            argv = ["bash", "-ec", script]
        elif re.search(r"^(import|from) samplercheck", block, re.MULTILINE):
            argv = [sys.executable, "-c", block]
        else:
            continue
        process = subprocess.run(argv, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
        assert process.returncode == 0, block + process.stdout + process.stderr


# The BDD compiler draws other rows from the same seed.
@pytest.mark.requires("py_d4")
def test_readme_example_matches_actual_output(run_cli_in_process):
    pattern = r"^\$ [^\n]* samplercheck (tv .*?)\n(.*?Seed (\d+)\.\n)```"
    arguments, expected, seed = re.search(pattern, PAGES[0].read_text(), re.MULTILINE | re.DOTALL).groups()
    actual = run_cli_in_process(*arguments.split(), "--seed", seed, cwd=REPOSITORY_ROOT).stdout
    number_pattern = r"\d+\.\d+(?:e\d+)?"
    # Neither durations nor the version of python-sat are compared.
    ignored_pattern = r"[\d.]+ s$|^pysat \S+(?= against)"
    actual, expected = (re.sub(ignored_pattern, "", text, flags=re.MULTILINE) for text in (actual, expected))
    assert re.sub(number_pattern, "", actual).split() == re.sub(number_pattern, "", expected).split()
    # Another BLAS rounds differently, which changes the learned model and so the last digit.
    actual_numbers, expected_numbers = ([*map(float, re.findall(number_pattern, text))] for text in (actual, expected))
    assert actual_numbers == pytest.approx(expected_numbers, rel=0.3, abs=0.03)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_readme_lists_page(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()
