"""A suite's run as JUnit XML, with a test for each scenario. It fails exactly when the run did."""

from xml.etree.ElementTree import Element, SubElement

from ...core.evals import EvalRun, ScenarioResult
from ...core.text import plain
from ..junit import as_document
from . import words


def render_eval_junit(run: EvalRun) -> str:
    root = Element("testsuites", name="rubric")
    name = plain(f"rubric eval {run.suite}")
    suite = SubElement(root, "testsuite", name=name, timestamp=plain(run.started_at[:19]))
    for scenario in run.scenarios:
        _report(_case(suite, scenario.id, scenario.agent_ms), scenario)
    if run.result == "INTERRUPTED":
        case = _case(suite, "suite result", 0)
        SubElement(case, "error", type=run.result, message=words.outcome(run))
    return as_document(root, suite, run.duration_seconds)


def _case(suite: Element, name: str, millis: float) -> Element:
    seconds = f"{millis / 1000:.3f}"
    return SubElement(suite, "testcase", classname="rubric.eval", name=plain(name), time=seconds)


def _report(case: Element, scenario: ScenarioResult) -> None:
    details = "\n".join(plain(words.justified(it)) for it in scenario.criteria)
    if scenario.passed:
        SubElement(case, "system-out").text = details
        return
    missed = "; ".join(words.justified(it) for it in scenario.criteria if not it.passed)
    tag = "error" if scenario.status == "ERROR" else "failure"
    rate = f"Passed {words.passes(scenario)}. " if scenario.trials else ""
    message = plain(rate + (scenario.error or missed or "No criterion applies to it"))
    SubElement(case, tag, type=scenario.status, message=message).text = details
