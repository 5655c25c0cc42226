"""The arguments and files that a sampler program receives."""

import shlex
import sys
from pathlib import Path

import pytest

from samplercheck import InputError
from samplercheck.samplers.programs.workspace import MAX_COPIED_BYTES
from samplercheck.session.errors import SamplerCallError

PYTHON = shlex.quote(sys.executable)


@pytest.mark.parametrize("argument", ["fast", "--mode=fast", "./fast", "data/", ".", "data/../fast", "1/2"])
def test_an_argument_is_passed_unchanged(make_adapter, write_script, argument):
    Path("fast").touch()
    Path("data").mkdir()
    write_script(f"""[ "$1" = '{argument}' ] && echo 1 2""", "mine")
    assert make_adapter(f"cmd:./mine {argument}", "pair").draw((), 1, 1).all()


@pytest.mark.parametrize("name", ["notes.txt", "data/notes.txt", "../notes.txt", "my notes.txt", "stdout"])
@pytest.mark.parametrize("template", ["./mine '{0}'", """sh -c './mine "{0}"'"""])
def test_a_relative_path_is_readable_and_never_overwritten(make_adapter, write_script, monkeypatch, name, template):
    write_script('cat "$1"; echo overwritten > "$1"', "project/mine")
    monkeypatch.chdir("project")
    Path("data").mkdir()
    Path(name).write_text("1 -2\n")
    sampler = make_adapter(f"cmd:{template.format(name)}", "pair")
    assert sampler.draw((), 1, 1).tolist() == sampler.draw((), 1, 2).tolist() == [[True, False]]
    assert Path(name).read_text() == "1 -2\n"


@pytest.mark.parametrize(
    "template",
    [
        f"{PYTHON} code/main.py",
        f"env A=1 {PYTHON} code/main.py",
        f"sh -c 'cd code && {PYTHON} main.py'",
        f"env PYTHONPATH=code {PYTHON} -m main",
        "sh -c 'cat rows*.txt'",
        "sh -c 'cat rows$0.txt' {seed}",
        "sh -c './native rows1.txt'",
    ],
)
def test_a_command_finds_its_files(make_adapter, template):
    Path("code").mkdir()
    Path("code/main.py").write_text("import sibling")
    Path("code/sibling.py").write_text("print(1, -2)")
    Path("rows1.txt").write_text("1 -2\n")
    Path("native").symlink_to("/bin/cat")
    assert make_adapter(f"cmd:{template}", "pair").draw((), 1, 1).tolist() == [[True, False]]


def test_an_oversized_relative_path_is_refused(make_adapter):
    with Path("table.bin").open("wb") as file:
        file.truncate(MAX_COPIED_BYTES + 1)
    with pytest.raises(InputError, match="Use absolute paths"):
        make_adapter("cmd:cat table.bin", "pair")


def test_a_unigen_surplus_is_not_truncated(make_adapter, write_script):
    write_script(
        '''while [ "$1" != --sampleout ]; do shift; done; printf '1 2 0\\n1 2 0\\n-1 2 0\\n' > "$2"''', "unigen"
    )
    assert len(make_adapter("unigen:binary=./unigen", "pair").draw((), 2, 1)) == 3


def test_a_missing_pkg_resources_names_the_setuptools_version(make_adapter, write_script):
    write_script("", "d4")
    Path("waps.py").write_text("raise ModuleNotFoundError(\"No module named 'pkg_resources'\")")
    with pytest.raises(SamplerCallError, match="setuptools<81"):
        make_adapter("waps:binary=waps.py", "pair").draw((), 1, 1)


def test_placeholders_do_not_select_unrelated_files(make_adapter, write_script):
    for name in ("unrelated.py", "unrelated.tmp"):
        Path(name).touch()
    write_script("[ -e unrelated.py ] || [ -e unrelated.tmp ] || echo 1 2", "mine")
    assert make_adapter("cmd:./mine {count} {seed} {cnf}.tmp '$1/'", "pair").draw((), 1, 1).all()
