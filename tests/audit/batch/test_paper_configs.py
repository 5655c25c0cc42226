"""Tests of the paper's configs and of the script that downloads its formulas."""

import hashlib
import lzma
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import pytest
import yaml

from scripts import download_feature_models, download_table1
from tests.conftest import REPOSITORY_ROOT
from tests.support.batch_fixtures import read_jobs


@pytest.fixture
def run_download(tmp_path, monkeypatch):
    """Return a function that runs the script against a local server of tmp_path/site."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        source = f"http://127.0.0.1:{server.server_port}"
        yield lambda script=download_table1: script.main(["--source", source, "--out", str(tmp_path / "out")])
        server.shutdown()


def write_served_file(tmp_path, path, content):
    (tmp_path / "site" / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "site" / path).write_bytes(content)


def test_download_saves_only_files_with_the_expected_hash(run_download, tmp_path, monkeypatch, capsys):
    names = ["V3/good.cnf", "bad.cnf", "gone.cnf"]
    monkeypatch.setattr(download_table1, "SHA256", dict.fromkeys(names, hashlib.sha256(b"right").hexdigest()))
    write_served_file(tmp_path, "V3/good.cnf", b"right")
    write_served_file(tmp_path, "bad.cnf", b"wrong")
    assert run_download() == 2
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["good.cnf"]
    errors = capsys.readouterr().err
    assert "wrong SHA-256" in errors and "404" in errors
    for name in names[1:]:
        write_served_file(tmp_path, name, b"right")
    assert run_download() == 0 and "good.cnf: already here" in capsys.readouterr().out
    (tmp_path / "out" / "good.cnf").write_text("edited")
    assert run_download() == 2 and (tmp_path / "out" / "good.cnf").read_text() == "edited"


def test_pinned_hashes_match_the_formulas(shared_data_directory, run_download, tmp_path):
    for path in download_table1.SHA256:
        write_served_file(tmp_path, path, (shared_data_directory / "table1" / Path(path).name).read_bytes())
    assert run_download() == 0 and len(list((tmp_path / "out").iterdir())) == 7


def test_configs_list_the_paper_formulas():
    formulas = yaml.safe_load((REPOSITORY_ROOT / "configs" / "table1.yaml").read_text())["formulas"]
    assert formulas == [f"../benchmarks/formulas/{Path(path).name}" for path in download_table1.SHA256]
    scaling_jobs = read_jobs(REPOSITORY_ROOT / "configs" / "figure1.yaml")
    assert [job.formula.origin.variables for job in scaling_jobs[::2]] == list(range(30, 71, 5))
    assert len({job.formula for job in read_jobs(REPOSITORY_ROOT / "configs" / "figures2-3.yaml")}) == 10


def test_ranking_config_reads_the_downloaded_feature_models(shared_data_directory, run_download, tmp_path):
    contents = {
        "BusyBox.cnf": lzma.decompress((shared_data_directory / "field" / "BusyBox.cnf.xz").read_bytes()),
        "axTLS.cnf": (shared_data_directory / "formulas" / "axTLS.cnf").read_bytes(),
    }
    for name, (path, _) in download_feature_models.FILES.items():
        write_served_file(tmp_path, unquote(path), contents[name])
    assert run_download(download_feature_models) == 0
    config = (REPOSITORY_ROOT / "configs" / "ranking.yaml").read_text()
    (tmp_path / "ranking.yaml").write_text(config.replace("../benchmarks/formulas", "out"))
    assert len(read_jobs(tmp_path / "ranking.yaml")) == 8
