from pathlib import Path

import pytest

from samplercheck import InputError
from samplercheck.records.serialization import deserialize_outcome, read_json_object

REPORT_PATH = Path(__file__).parents[1] / "data" / "release-0.2.0" / "explain.json"


def test_negative_p_value_is_out_of_range():
    document = read_json_object(REPORT_PATH)
    document["checks"]["birthday"]["p_value"] = -1e308
    with pytest.raises(InputError, match="out of range"):
        deserialize_outcome(document, REPORT_PATH)
