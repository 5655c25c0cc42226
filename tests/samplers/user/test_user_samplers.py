"""User-supplied samplers and the spec registry."""

import itertools
import json
import pickle
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import samplercheck
from samplercheck import InputError
from samplercheck.problems.loaders.registry import load_problem
from samplercheck.samplers.adapter import Request
from samplercheck.samplers.registry import build_adapter, compute_fingerprint, resolve_spec_paths, validate_spec
from samplercheck.samplers.spec import SamplerSpec
from samplercheck.session.errors import SamplerCallError
from tests.conftest import REPOSITORY_ROOT
from tests.samplers.known_formulas import compute_frequencies

EXAMPLE_PATH = REPOSITORY_ROOT / "examples" / "own_sampler.py"
PYTHON = shlex.quote(sys.executable)


def write_python_sampler(body, name="mine.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"import itertools, numpy as np\ndef draw(cnf, count, seed, **options):\n    {body}\n")
    return f"py:{name.removesuffix('.py').replace('/', '.')}:draw"


def test_example_returns_equal_rows_as_program_and_as_function(make_adapter):
    program = make_adapter(f"cmd:{PYTHON} {shlex.quote(str(EXAMPLE_PATH))} {{cnf}} {{count}} {{seed}}", "projected")
    rows = program.draw((-2,), 50, 7)
    assert np.array_equal(rows, make_adapter(f"py:{EXAMPLE_PATH}:sample", "projected").draw((-2,), 50, 7))
    assert not rows[:, 1].any() and rows[:, 0].any()


def test_an_audit_finds_the_distance_of_the_example(load_test_problem, single_worker_pool):
    record = samplercheck.tv(
        load_test_problem("pair").path,
        f"py:{EXAMPLE_PATH}:sample",
        method="output",
        seed=1,
        executor=single_worker_pool,
    )
    assert 0 < record.output.lower <= 1 / 2 - 1 / 3 <= record.output.upper


def test_template_accepts_relative_paths_and_shell_metacharacters(make_adapter, write_script, tmp_path):
    write_script('cat "${1#--rows=}" data/more > "$2"; touch side_effect', 'it\'s "a" $(touch x) {seed}/run')
    Path("data").mkdir()
    Path("data/$HOME rows").write_text("1 2 0\n")
    Path("data/more").write_text("-1 2 0\n")
    arguments = ['it\'s "a" $(touch x) {seed}/run', "--rows=data/$HOME rows", "{out}", "data"]
    sampler = make_adapter(f"cmd:{shlex.join(arguments)}", "pair")
    assert sampler.draw((), 2, 1).tolist() == [[True, True], [False, True]] and not sampler.supports_conditioning
    assert not list(tmp_path.rglob("side_effect")) and not list(tmp_path.rglob("x"))


@pytest.mark.parametrize("template", [f"{PYTHON} -m rows", f'sh -c "{PYTHON} ./rows.py"'])
def test_names_inside_a_template_are_found(make_adapter, template):
    Path("rows.py").write_text("print(1, -2)")
    assert make_adapter(f"cmd:{template}", "pair").draw((), 1, 1).tolist() == [[True, False]]


@pytest.mark.parametrize("spec", [f"cmd:{PYTHON} mine.py", "py:mine:draw"])
def test_pickled_adapter_includes_the_script(make_adapter, spec):
    Path("mine.py").write_text("print(1, -2)\ndraw = lambda *_: [[1, -2]]")
    payload = pickle.dumps(make_adapter(spec, "pair"))
    Path("mine.py").unlink()
    assert pickle.loads(payload).draw((), 1, 1).tolist() == [[True, False]]


def test_an_absolute_path_refers_to_the_original_file(make_adapter, write_script):
    Path("run.log").touch()
    payload = pickle.dumps(
        make_adapter(f"cmd:{write_script('echo ran >> $1; echo 1 2 > $2')} {Path.cwd()}/run.log /dev/stdout", "pair")
    )
    for seed in 1, 2:
        assert pickle.loads(payload).draw((), 1, seed).all()
    assert Path("run.log").read_text() == "ran\nran\n"


@pytest.mark.parametrize(
    "rows",
    [
        "[[-1, 2, -3, 4, 5, 0]] * count",
        "itertools.repeat({4, -1, -3})",
        "np.array([[True, False, False]] * count)",
        "[(1, 0, 0)] * count",
        "np.array([[-1, 1, -1, 1, 1]] * count, np.int8)",
        "[options['row']] * count",
    ],
)
def test_valid_python_return_values_are_converted(make_adapter, rows):
    sampler = make_adapter(write_python_sampler(f"return {rows}") + ",row=[4,-1,-3]", "projected")
    assert sampler.draw((), 2, 1).tolist() == [[True, False, False]] * 2


@pytest.mark.parametrize(
    "rows",
    [
        "None",
        "'abc'",
        "[[0.5] * 3]",
        "[[4, 1]]",
        "[[True]]",
        "[[2**32 + 4, 1, 3]]",
        "[1]",
        "[{4: False, 1: False}]",
        "{(4, -1, -3): 5}",
    ],
)
def test_invalid_python_return_values_are_rejected(make_adapter, rows):
    with pytest.raises(SamplerCallError, match="returned"):
        make_adapter(write_python_sampler(f"return {rows}"), "projected").draw((), 1, 1)


def test_a_python_sampler_gets_its_own_copy_of_the_formula(make_adapter):
    checks = "assert (cnf.clauses, cnf.weights) == ([[1, 2], [-2, 3], [-3]], {1: 0.8, 2: 0.25})"
    sampler = make_adapter(write_python_sampler(f"{checks}; cnf.clauses[0].clear(); return [[1, -2, -3]]"), "weighted")
    assert sampler.draw((-3,), 1, 1).tolist() == sampler.draw((-3,), 1, 2).tolist() == [[True, False, False]]


def test_misspelled_function_name_raises_input_error(load_test_problem, single_worker_pool):
    with pytest.raises(InputError, match="Did you mean 'draw'"):
        samplercheck.sample(
            load_test_problem("pair").path, write_python_sampler("pass") + "w", executor=single_worker_pool
        )


ENUMERATOR = """
import itertools, json, math, random, sys
model = json.load(open(sys.argv[1]))
states = list(itertools.product([-1, 1], repeat=model["n"]))
def log_weight(s):
    field_term = sum(h * x for h, x in zip(model["fields"], s))
    return sum(j * s[u] * s[v] for u, v, j in model["edges"]) + field_term
for state in random.Random(1).choices(states, [math.exp(log_weight(s)) for s in states], k=int(sys.argv[2])):
    print(*(spin * number for number, spin in enumerate(state, 1)))
"""


@pytest.mark.parametrize(
    "spec",
    [f"cmd:{PYTHON} exact.py {{model}} {{count}}", f"py:{REPOSITORY_ROOT}/examples/annealer.py:BoltzmannAnnealer"],
)
def test_ising_samplers_are_conditioned_by_fixing_spins(spec):
    pytest.importorskip("dwave.samplers" if spec.startswith("py") else "numpy")
    Path("exact.py").write_text(ENUMERATOR)
    edges = [[0, 1, 0.5], [1, 2, -0.4], [0, 2, 0.3], [2, 3, 0.6]]
    Path("model.json").write_text(json.dumps({"n": 4, "edges": edges, "fields": [0.3, 0, -0.2, 0.1]}))
    problem = load_problem("model.json", None, compile_timeout=1)
    sampler = build_adapter(Request(SamplerSpec.parse(spec), problem))
    states = np.array([state for state in itertools.product([False, True], repeat=4) if not state[1]])
    weights = np.exp(problem.model.compute_log_weights(states))
    assert compute_frequencies(sampler.draw((-2,), 8000, 1), states) == pytest.approx(
        weights / weights.sum(), abs=0.025
    )
    assert sampler.draw((1, -2, 3, 4), 2, 1).tolist() == [[True, False, True, True]] * 2


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("cmsgn", "Did you mean 'cmsgen'"),
        ("sts:width=3", "no option 'width'"),
        ("sts:k=0", "must be an integer"),
        ("cmsgen:binary=./absent", "cannot find the program"),
        ("spur:binary=plain.txt", "not executable"),
        ("kus:binary=KUS.py", "d4=PATH"),
        ("waps:circuit=absent.nnf", "no such file"),
        ("cmd:", "needs a command"),
        ("cmd:absent-program {cnf}", "here or on PATH"),
        ("cmd:cat 'open", "closing quotation"),
        ("cmd:cat --n={samples}", "is not one of"),
        ("cmd:cat {cnf} | sort", "runs no shell"),
        ("py:mine", "expected py:package.module:name"),
        ("py:absent.module:draw", "cannot find the Python module"),
        ("file:absent.txt", "no such file"),
        ("file:plain.txt,shufle=yes", "Did you mean 'shuffle'"),
    ],
)
def test_validate_spec_rejects_an_invalid_spec(spec, message):
    Path("plain.txt").touch()
    Path("KUS.py").touch()
    with pytest.raises(InputError, match=message):
        validate_spec(SamplerSpec.parse(spec))


@pytest.mark.parametrize(
    "text",
    [
        "spur:binary=tool.py",
        "cmd:./tool.py {cnf}",
        "cmd:sh 'tool.py' --seed={seed}",
        "py:tool:draw,sweeps=3",
        "py:tool.py:draw",
        "file:tool.py,shuffle=no",
        "waps:circuit=tool.py",
    ],
)
def test_resolved_spec_fingerprint_tracks_file_content(write_script, text):
    script_path = write_script("one", "my configs/tool.py")
    spec = SamplerSpec.parse(str(resolve_spec_paths(SamplerSpec.parse(text), Path("my configs"))))
    validate_spec(spec)
    original_fingerprint = compute_fingerprint(spec)
    assert compute_fingerprint(spec) == original_fingerprint
    script_path.write_text("two")
    assert compute_fingerprint(spec) != original_fingerprint


def test_any_module_of_a_package_changes_its_fingerprint():
    spec = SamplerSpec.parse(write_python_sampler("pass", "kit/main.py"))
    Path("kit/__init__.py").touch()
    original_fingerprint = compute_fingerprint(spec)
    Path("kit/helper.py").write_text("BIAS = 1")
    assert compute_fingerprint(spec) != original_fingerprint


PLUGIN = """
import numpy as np
from samplercheck.samplers.adapter import About, Adapter

class AllTrue(Adapter):
    about = About("Returns all-true rows")
    version = "1"
    batch = 4
    is_deterministic = True

    def __init__(self, request):
        self.column_count = request.cnf().dimensions

    def draw(self, subcube, count, seed):
        return np.ones((count, self.column_count), bool)
"""


def test_cli_lists_and_runs_plugin_adapters(run_cli, load_test_problem, tmp_path, monkeypatch):
    Path("yes.py").write_text(PLUGIN)
    Path("yes-2.0.dist-info").mkdir()
    Path("yes-2.0.dist-info/METADATA").write_text("Name: yes\nVersion: 2.0\n")
    Path("yes-2.0.dist-info/entry_points.txt").write_text("[samplercheck.samplers]\nyes = yes:AllTrue\nbad = no:No\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    table = run_cli("samplers", "--json", "list.json").stdout
    entries_by_spec = {entry["spec"]: entry for entry in json.loads(Path("list.json").read_text())["samplers"]}
    assert (
        entries_by_spec["yes"]["version"] == "yes 2.0"
        and not entries_by_spec["bad"]["available"]
        and "does not load" in table
    )
    assert (
        "weights" in entries_by_spec["cmsgen"]["supports"]
        and "weights" not in entries_by_spec["spur:binary=PATH"]["supports"]
    )
    assert (
        run_cli("sample", load_test_problem("pair").path, "--sampler", "yes", "--count", 1, "--jobs", 1).stdout
        == "1 2 0\n"
    )
