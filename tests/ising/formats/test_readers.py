import gzip
import json
import random

import numpy as np
import pytest

from samplercheck.audit.ising import ising_divergences
from samplercheck.core.errors import InputError
from samplercheck.ising.model import IsingModel
from tests.ising.known_models import compute_probabilities, enumerate_states, generate_random_model, read_model


def format_json(model):
    edges = [[*edge, weight] for edge, weight in zip(model.edges.tolist(), model.couplings.tolist(), strict=True)]
    return json.dumps({"n": model.n, "edges": edges, "fields": model.fields.tolist()}, indent=1)


def format_uai(model):
    scopes = [f"1 {v}" for v in range(model.n)] + [f"2 {u} {v}" for u, v in model.edges]
    tables = [np.exp([-h, h]) for h in model.fields] + [np.exp([j, -j, -j, j]) for j in model.couplings]
    lines = ["MARKOV", str(model.n), "2 " * model.n, str(len(scopes)), *scopes]
    return "\n".join(lines + [f"{len(table)}\n{' '.join(map(str, table))}" for table in tables])


def format_coo(model):
    lines = ["# vartype=SPIN"] + [f"{v} {v} {-h}" for v, h in enumerate(model.fields)]
    return "\n".join(lines + [f"{v} {u} {-j}" for (u, v), j in zip(model.edges, model.couplings, strict=True)])


def format_dimod(model):
    heads, tails = model.edges.T.tolist()
    document = {"variable_labels": [*range(model.n)], "variable_type": "SPIN", "quadratic_head": heads}
    biases = {"linear_biases": (-model.fields).tolist(), "quadratic_biases": (-model.couplings).tolist()}
    return json.dumps(document | biases | {"quadratic_tail": tails}, indent=1)


def format_gset(model):
    edges = [f"{u + 1} {v + 1} {-j}" for (u, v), j in zip(model.edges, model.couplings, strict=True)]
    return "\n".join([f"{model.n} {len(edges)}", *edges])


BETA_BY_FORMATTER = {format_json: None, format_uai: None, format_coo: 1, format_dimod: 1, format_gset: 1}
ENCODERS = [
    str.encode,
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: ("\n" + text.replace(" ", "\t").replace("\n", " \n\n")).lower().encode(),
    lambda text: gzip.compress(text.encode()),
]


@pytest.fixture
def load_model(tmp_path):
    def read_content(content, **options):
        path = tmp_path / "model"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_model(path, **options)

    return read_content


@pytest.mark.parametrize("format_model", BETA_BY_FORMATTER)
def test_models_round_trip_in_each_format_and_encoding(load_model, format_model):
    for seed in range(20):
        model = generate_random_model(seed, 1 + seed % 7, scale=10.0 ** (-seed % 3 - 2))
        loaded = load_model(ENCODERS[seed % 4](format_model(model)), beta=BETA_BY_FORMATTER[format_model])
        assert loaded.n == model.n and np.array_equal(loaded.edges, model.edges)
        assert loaded.couplings == pytest.approx(model.couplings, abs=1e-14)
        assert loaded.fields == pytest.approx(
            0 * model.fields if format_model is format_gset else model.fields, abs=1e-14
        )


@pytest.mark.parametrize("format_model", BETA_BY_FORMATTER)
def test_mutated_file_is_parsed_or_raises_input_error(load_model, format_model):
    source = format_model(generate_random_model(3, 4))
    generator = random.Random(0)
    error_count = 0
    fragments = [
        "",
        "-1",
        "1e999",
        "nan",
        "9" * 30,
        "[",
        "{}",
        '"',
        "\n",
        "null",
        "true",
        "#",
        "0",
        "2",
        "é",
        ",",
        "[[]]",
    ]
    for _ in range(300):
        index = generator.randrange(len(source))
        try:
            model = load_model(
                source[:index] + generator.choice(fragments) + source[index + generator.randrange(6) :],
                beta=BETA_BY_FORMATTER[format_model],
            )
            assert np.isfinite(model.couplings).all() and np.isfinite(model.fields).all()
            assert model.edges.max(initial=0) < model.n
        except InputError as error:
            error_count += 1
            assert "model: " in str(error)
    assert error_count > 100


def test_uai_last_variable_varies_fastest(load_model):
    model = load_model("MARKOV 2 2 2 2  2 1 0  1 0  4 1 2 3 5  2 7 1")
    # In the order (x0, x1) = 00, 10, 01, 11.
    weights = np.array([1 * 7, 2 * 1, 3 * 7, 5 * 1])
    assert compute_probabilities(model) == pytest.approx(weights / weights.sum())


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_files_written_by_dimod_give_its_boltzmann_distribution(load_model, vartype):
    dimod = pytest.importorskip("dimod")
    from dimod.serialization import coo

    linear, quadratic = {2: 0.5, 0: -1.25, 3: 0.0, 1: 2.0}, {(2, 0): 1.5, (1, 3): -0.75, (0, 1): 0.25}
    bqm = dimod.BinaryQuadraticModel(linear, quadratic, 3.0, vartype)
    states = np.where(enumerate_states(4), 1, -1 if vartype == "SPIN" else 0)
    weights = np.exp(-0.7 * bqm.energies((states, range(4))))
    for text in json.dumps(bqm.to_serializable()), coo.dumps(bqm, vartype_header=True):
        assert compute_probabilities(load_model(text, beta=0.7)) == pytest.approx(weights / weights.sum())


def test_dimod_variables_are_matched_by_label(tmp_path):
    def write_model(name, labels, biases):
        document = json.loads(format_dimod(IsingModel.of(2, [(0, 1)], 0.3, biases))) | {"variable_labels": labels}
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    first = write_model("first", ["a", "b"], [1, 2])
    assert ising_divergences(first, write_model("same", ["b", "a"], [2, 1]), "kl", beta=1).divergences["kl"].value == 0
    with pytest.raises(InputError, match="same variable labels"):
        ising_divergences(first, write_model("other", ["a", "c"], [1, 2]), beta=1)


@pytest.mark.parametrize(
    ("text", "beta", "message"),
    [
        ("", None, "contains no model"),
        ("hello", None, "line 1: 'hello' does not begin"),
        ('{"n": 2,\n "edges": [}', None, "line 2, column 12"),
        ('{"n": 2000000000, "edges": []}', None, "1 to 2,000,000 spins"),
        ('{"n": 2, "edges": [], "feilds": [1, 1]}', None, "unknown key 'feilds'"),
        ('{"n": 2, "n": 3, "edges": []}', None, "'n' appears twice"),
        ('{"n": 2, "edges": [[1, 2, 0.5]]}', None, r"edges\[0\]: spin 2 is outside 0 to 1"),
        ('{"n": 2, "edges": [[0, 1, 1], [1, 0, 1]]}', None, r"edges\[1\].*listed twice"),
        ('{"n": 2, "edges": [[0, 1, NaN]]}', None, r"edges\[0\]: expected a finite number"),
        ('{"n": 2, "edges": [[0, 1, 1e9]]}', None, "the limit is"),
        ('{"n": 2, "edges": [], "fields": [1]}', None, "must have 2 entries"),
        ('{"n": 2, "edges": []}', 2, "already include the temperature"),
        pytest.param("[" * 100_000, None, "nested too deeply", id="deep"),
        ("MARKOV\n2\n2 3\n", None, "line 3: the number of states of variable 1 is 3"),
        ("MARKOV 3 2 2 2 1\n3 0 1 2", None, "line 2: the number of variables in factor 0 is 3"),
        ("MARKOV 1 2 1 1 0\n2 0 1", None, "line 2: factor 0 has the entry 0"),
        ("MARKOV 1 2 1 1 0\n2 1", None, "ends before the end of the table"),
        ("BAYES 1 2 1 1 0 2 1 1", None, "only MARKOV"),
        ("0 1 0.5\n", 1, "vartype=SPIN"),
        ("# vartype=SPIN\n0 1 0,5\n", 1, "line 2: expected a finite number"),
        ("# vartype=SPIN\n0 -1 1\n", 1, "line 2: expected a whole number"),
        ("# vartype=SPIN\n0 1 1\n# vartype=BINARY\n", 1, "disagree"),
        ("2 1\n1 2 1\n", None, "Give --beta"),
        ("2 1\n0 1 1\n", 1, "line 2: spin 0 is outside 1 to 2"),
        ("3 2\n1 2 1\n", 1, "declares 2 edges, but the file has 1"),
        ("3 1\n1 2 1\n2 3 1\nunread\n", 1, "line 3: the header declares 1 edges, but the file has more"),
        ("2000000000 0\n", 1, "1 to 2,000,000 spins"),
        ("2 1\n1 2 1\n", float("nan"), "beta must be"),
    ],
)
def test_error_names_cause_and_location(load_model, text, beta, message):
    with pytest.raises(InputError, match=message):
        load_model(text, beta=beta)


def test_coo_inside_a_file_name_does_not_select_the_format(tmp_path):
    path = tmp_path / "graph.cooled.gset"
    path.write_text("2 1\n1 2 1\n")
    assert read_model(path, beta=0.5).couplings.tolist() == [-0.5]


@pytest.mark.parametrize("beta", [np.int64(2), np.float32(2)])
def test_beta_may_be_a_numpy_scalar(load_model, beta):
    assert load_model("2 1\n1 2 1\n", beta=beta).couplings.tolist() == [-2]


@pytest.mark.parametrize(
    ("limit", "text", "message"),
    [
        ("MAX_EDGE_COUNT", '{"edges": [[0, 1, 1], [0, 2, 1], [1, 2, 1]], "fields": [', "3 edges; the limit is 2"),
        ("MAX_EDGE_COUNT", '{"quadratic_biases": [1, 1, 1], "quadratic_head": [0, 0', "3 edges; the limit is 2"),
        ("MAX_JSON_VALUE_COUNT", '{"fields": [0, 0, 0', "more than 2 values"),
    ],
)
def test_json_limits_apply_before_parsing(load_model, monkeypatch, limit, text, message):
    monkeypatch.setattr(f"samplercheck.ising.formats.json_reader.{limit}", 2)
    with pytest.raises(InputError, match=message):
        load_model(text)
