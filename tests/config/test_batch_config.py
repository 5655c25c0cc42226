import random

import pytest
import yaml

from samplercheck import InputError
from samplercheck.cnf.formats.dimacs_reader import parse_dimacs
from samplercheck.cnf.random_cnf import RandomCnf
from samplercheck.cnf.sat_solvers import check_satisfiability
from samplercheck.config.yaml_nodes import MAX_BYTES
from tests.support.batch_fixtures import read_jobs
from tests.support.text_mutation import mutate_text

MINIMAL_CONFIG = "formulas: [a.cnf]\nsamplers: [cmsgen]\n"
FULL_CONFIG = """\
formulas:
  - "*.cnf"
  - {random-cnf: {variables: [5, 6], ratio: 2}, epsilon: 0.3}
samplers:
  - cmsgen
  - {name: sts, k: 10, batch: 20}
epsilon: 1e-2
max-samples: 1e6
settings:
  - &quick {method: output}
  - {<<: *quick, delta: 0.01}
overrides:
  - {formula: "b.*", sampler: sts, epsilon: 0.4}
"""


def test_jobs_are_the_product_with_option_precedence(write_config):
    jobs = read_jobs(write_config(FULL_CONFIG))
    assert len(jobs) == 4 * 2 * 2
    epsilons = {(job.formula.name, job.test.name): job.options["epsilon"] for job in jobs}
    assert epsilons["a.cnf", "sts:k=10"] == epsilons["b.cnf", "cmsgen"] == 0.01
    assert epsilons["b.cnf", "sts:k=10"] == 0.4
    assert epsilons["generated/random3_n6_m12_s0.cnf", "cmsgen"] == 0.3
    assert jobs[3].options == {"epsilon": 0.01, "max_samples": 10**6, "method": "output", "delta": 0.01, "batch": 20}


def test_list_options_expand_and_duplicates_merge(write_config):
    jobs = read_jobs(write_config(MINIMAL_CONFIG + "seed: [0, 2, 0]\nepsilon: [0.1, 0.2]\n"))
    assert [(job.options["seed"], job.options["epsilon"]) for job in jobs] == [(0, 0.1), (0, 0.2), (2, 0.1), (2, 0.2)]


@pytest.mark.parametrize("sampler", ["sts:k=10", "sts: k=10", "sts: {k: 10}", "{name: STS, k: 10}"])
def test_sampler_syntaxes_are_equivalent(write_config, sampler):
    assert read_jobs(write_config(f"formulas: a.cnf\nsamplers:\n  - {sampler}\n"))[0].test.name == "sts:k=10"


def test_file_names_are_not_converted_to_yaml_types(write_config):
    names = ["no", "010", "1e3", "a[1].cnf", "é.cnf"]
    for name in names:
        (write_config.directory / name).write_text("p cnf 1 0\n")
    path = write_config("samplers: cmsgen\nformulas:\n" + "".join(f"- {name}\n" for name in names))
    assert [job.formula.name for job in read_jobs(path)] == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL_CONFIG + "epsilonn: 0.1", "line 3: unknown key 'epsilonn'.*'epsilon'"),
        (MINIMAL_CONFIG + "settings:\n - {max-sample: 3}", "line 4: unknown key 'max-sample'.*'max-samples'"),
        (MINIMAL_CONFIG + "epsilon: 0,1", "line 3: epsilon must be a number"),
        (MINIMAL_CONFIG + "epsilon: .nan", "line 3: epsilon must be a number"),
        (MINIMAL_CONFIG + "epsilon: [0.1,\n 2]", "line 4: epsilon must be at least"),
        (MINIMAL_CONFIG + "epsilon:", "line 3: epsilon needs"),
        (MINIMAL_CONFIG + "seed: 1.5", "line 3: seed must be a whole number"),
        (MINIMAL_CONFIG + "method: outptu", "line 3: .*Did you mean 'output'"),
        (MINIMAL_CONFIG + "rounds: 1", "line 3: rounds must be used with"),
        (MINIMAL_CONFIG + "jobs: 0", "line 3: jobs must be"),
        (MINIMAL_CONFIG + "seed: 1\nSeed: 2", "line 4: .*twice, first on line 3"),
        (MINIMAL_CONFIG + "overrides: [{formula: z*, seed: 1}]", "line 3: this override matches no formula"),
        (MINIMAL_CONFIG + "settings:\n\t- {}", "line 4: .*not tabs"),
        (MINIMAL_CONFIG + "seed: !!python/object:os.getcwd {}", "line 3: YAML tags"),
        (MINIMAL_CONFIG + "seed:\xa01\n", "no-break spaces"),
        (MINIMAL_CONFIG + "---\nseed: 1", "line 4: a second YAML document"),
        (MINIMAL_CONFIG + "pairs: [{nu: a.cnf, mu: b.cnf, divergences: [kll]}]", "line 3: .*kll"),
        (
            MINIMAL_CONFIG + "pairs: [{nu: a.cnf, mu: b.cnf, epsilon: 0.6}]",
            "line 3: epsilon must be a number from 1e-05 to 0.5",
        ),
        (MINIMAL_CONFIG + "pairs: [{nu: a.cnf, mu: b.cnf, oracle: wolff}]", "line 3: unknown oracle 'wolff'"),
        ("formulas: [a.cnf]\nsamplers: [cmsgn]", "line 2: .*Did you mean 'cmsgen'"),
        ("formulas: [a.cnf]\nsamplers: [{name: sts, epsilom: 1}]", "line 2: .*Did you mean 'epsilon'"),
        ("formulas: [aa.cnf]\nsamplers: [sts]", "line 1: there is no file aa.cnf.*'a.cnf'"),
        ("formulas: [z*.cnf]\nsamplers: [sts]", "line 1: no file matches"),
        ("formulas:\n - *.cnf\nsamplers: [sts]", "line 2: .*quote"),
        ("formulas: [{random-cnf: {variables: 9}}]\nsamplers: [sts]", "line 1: random-cnf needs either"),
        ("formulas: [a.cnf]", "needs the key 'samplers'"),
        ("# nothing", "is empty"),
        (MINIMAL_CONFIG.encode("utf-16"), "not UTF-8"),
    ],
)
def test_error_names_line_and_cause(write_config, text, message):
    with pytest.raises(InputError, match=message):
        read_jobs(write_config(text))


@pytest.mark.parametrize(
    "text",
    [
        "#" * (MAX_BYTES + 1),
        "[" * 100_000,
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
        MINIMAL_CONFIG
        + "".join(f"{key}: {list(range(1, 300))}\n" for key in ("seed", "batch", "timeout", "max-samples")),
        "formulas: [{random-cnf: {variables: 5, ratio: 1, instances: 1e12}}]\nsamplers: [sts]",
        f"formulas: [a.cnf]\nsamplers: [&a 'cmd:echo {'a' * 100_000}'{', *a' * 1000}]",
    ],
    ids=["bytes", "depth", "aliases", "jobs", "formulas", "long aliases"],
)
def test_oversized_config_is_rejected(write_config, text):
    with pytest.raises(InputError, match="limit"):
        read_jobs(write_config(text))


def test_yaml_style_does_not_change_the_jobs(write_config):
    expected, generator = read_jobs(write_config(FULL_CONFIG)), random.Random(0)
    for _ in range(20):
        style = {"default_flow_style": generator.random() < 0.5, "default_style": generator.choice([None, "'"])}
        text = yaml.safe_dump(yaml.load(yaml.safe_dump(yaml.safe_load(FULL_CONFIG)), yaml.BaseLoader), **style)
        text = text.replace("max-samples", generator.choice(["MAX-SAMPLES", "max_samples"]))
        text = generator.choice(["", "\ufeff", "\n# é\n"]) + text.replace("\n", generator.choice(["\r\n", " \n\n"]))
        assert read_jobs(write_config(text)) == expected


@pytest.mark.requires("pycmsgen")
def test_mutated_config_is_parsed_or_raises_input_error(write_config):
    generator, error_count = random.Random(1), 0
    for _ in range(400):
        try:
            assert read_jobs(write_config(mutate_text(FULL_CONFIG, generator, ["<<: ", "name", "path", "*quick"])))
        except InputError as error:
            assert "c.yaml" in str(error)
            error_count += 1
    assert 100 < error_count < 400


def test_generated_formulas_are_satisfiable_with_the_requested_shape():
    texts = [RandomCnf(12, 60, 3, seed).generate_dimacs(60) for seed in range(10)]
    assert len(set(texts)) == 10 and texts[0] == RandomCnf(12, 60, 3, 0).generate_dimacs(60)
    for text in texts:
        formula = parse_dimacs(text.decode(), "generated")
        assert formula.dimensions == 12 and check_satisfiability(formula, 60)
        assert [len({abs(literal) for literal in clause}) for clause in formula.list_clauses()] == [3] * 60
    with pytest.raises(InputError, match="fewer clauses"):
        RandomCnf(3, 200).generate_dimacs(60)


def test_patterns_follow_symlinks_and_reject_cycles(write_config, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "c.cnf").write_text("p cnf 1 0\n")
    (write_config.directory / "linked").symlink_to(tmp_path / "other")
    path = write_config("formulas: ['**/*.cnf']\nsamplers: [sts]")
    assert [job.formula.name for job in read_jobs(path)] == ["a.cnf", "b.cnf", "linked/c.cnf"]
    (tmp_path / "other" / "back").symlink_to(write_config.directory)
    with pytest.raises(InputError, match=r"linked/back/? points to an ancestor"):
        read_jobs(path)


@pytest.mark.requires("pycmsgen")
@pytest.mark.parametrize("value", ["[1, 3]", "1,3", "'@set.txt'"])
def test_sampling_set_gives_one_job(write_config, value):
    (write_config.directory / "set.txt").write_text("1,3\n")
    [job] = read_jobs(write_config(f"{MINIMAL_CONFIG}sampling-set: {value}\n"))
    assert job.options["sampling_set"] == "1,3"
