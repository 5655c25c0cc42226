import importlib.util
import sys
from importlib.metadata import PackageNotFoundError

import pytest

import samplercheck
from samplercheck.samplers.builtin import package_version
from tests.conftest import FEATURES_CNF


@pytest.fixture(autouse=True)
def hide_pycmsgen(monkeypatch):
    def raise_not_found(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(package_version, "version", raise_not_found)
    monkeypatch.setitem(sys.modules, "pycmsgen", None)


def test_cmsgen_error_gives_the_install_command(executor):
    with pytest.raises(
        samplercheck.InputError, match=r"C\+\+ compiler.* Run: .*pip install .*'samplercheck\[cmsgen\]'$"
    ) as error:
        samplercheck.tv(FEATURES_CNF, "cmsgen", executor=executor)
    assert ("Run: uv pip" in str(error.value)) == (importlib.util.find_spec("pip") is None)


def test_catalog_lists_cmsgen_as_unavailable():
    entry = next(entry for entry in samplercheck.available_samplers().samplers if entry.spec == "cmsgen")
    assert not entry.available
    assert "samplercheck[cmsgen]" in entry.advice
