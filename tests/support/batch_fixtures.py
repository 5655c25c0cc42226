import time

import pytest

from samplercheck.audit.batch.jobs import compute_content_digest
from samplercheck.audit.batch.plan import read_batch_plan

SMALL_CNF = "p cnf 4 2\n1 2 0\n-1 3 0\n"


@pytest.fixture
def write_config(tmp_path):
    """Return a function that writes c.yaml to its `directory` attribute, which contains a.cnf and b.cnf."""
    directory = tmp_path / "project"
    directory.mkdir()
    (directory / "a.cnf").write_text(SMALL_CNF)
    (directory / "b.cnf").write_text("p cnf 3 1\n1 2 3 0\n")

    def write(text):
        (directory / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return directory / "c.yaml"

    write.directory = directory
    return write


def read_jobs(config_path):
    """Return the distinct job objects of a config."""
    return list(read_batch_plan(config_path).index_jobs(0, compute_content_digest).values())


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("timed out waiting for the condition")


def get_seeded_fields(record):
    """Return the fields of a `tv` record that the seed determines."""
    distances = [
        (distance.estimate, distance.lower, distance.upper, distance.samples, distance.history)
        for distance in (record.output, record.subcond)
        if distance
    ]
    return record.formula.sha256, record.seed, record.samples, record.self_reducible, distances
