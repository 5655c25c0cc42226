"""Option parsing in sampler specs."""

import pytest

from samplercheck import InputError
from samplercheck.core.boolean_parser import parse_boolean
from samplercheck.samplers.registry import get_adapter_class
from samplercheck.samplers.spec import SamplerSpec


def parse_flag(text):
    spec = SamplerSpec.parse(f"unigen:multisample={text}")
    return spec.parse_boolean_option(spec.parse_options(["multisample"]), "multisample")


@pytest.mark.parametrize(("true_text", "false_text"), [("yes", "no"), ("True", "FALSE"), ("on", "off"), ("1", "0")])
def test_boolean_option_accepts_each_spelling(true_text, false_text):
    assert parse_flag(true_text) is True
    assert parse_flag(false_text) is False


def test_boolean_option_rejects_other_text():
    with pytest.raises(InputError, match="multisample must be yes or no"):
        parse_flag("2")


def test_digits_are_not_booleans_by_default():
    assert parse_boolean("1") is None


def test_path_of_a_data_file_suggests_the_file_spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs.csv").write_text("a,b\n0,1\n")
    with pytest.raises(InputError, match=r"write file:configs\.csv"):
        get_adapter_class(SamplerSpec.parse("configs.csv"))
