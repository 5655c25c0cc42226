"""JUnit XML."""

from collections.abc import Sequence
from xml.etree import ElementTree

from samplercheck.reports.renderers.terminal import escape_control_characters

SUITE_NAME = "samplercheck gate"

_TAG_BY_VERDICT = {"fail": "failure", "skipped": "skipped"}
_INVALID_XML_CHARACTERS = str.maketrans("\ufffe\uffff", "??")


def build_test_case(
    group: str, name: str, verdict: str, reason: str, seconds: float = 0.0, details: Sequence[str] = ()
) -> ElementTree.Element:
    """Build a test case. `verdict` is "pass", "fail" or "skipped"; any other is an error.

    The reason and `details` are also the element's text, since some CI systems show only that.
    """
    case = ElementTree.Element(
        "testcase", classname=escape_control_characters(group), name=escape_control_characters(name), time=str(seconds)
    )
    if verdict != "pass":
        tag = _TAG_BY_VERDICT.get(verdict, "error")
        element = ElementTree.SubElement(case, tag, message=escape_control_characters(reason), type=verdict)
        element.text = "\n".join(map(escape_control_characters, [reason, *details]))
    return case


def render_junit(cases: list[ElementTree.Element], seconds: float) -> str:
    """Render `cases` as one test suite with the duration `seconds`."""
    tags = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    totals = {name: str(sum(case.find(tag) is not None for case in cases)) for name, tag in tags.items()}
    attributes = {"name": SUITE_NAME, "time": str(seconds), "tests": str(len(cases)), **totals}
    suites = ElementTree.Element("testsuites", attributes)
    ElementTree.SubElement(suites, "testsuite", attributes).extend(cases)
    ElementTree.indent(suites)
    text = ElementTree.tostring(suites, encoding="unicode", xml_declaration=True)
    return text.translate(_INVALID_XML_CHARACTERS) + "\n"
