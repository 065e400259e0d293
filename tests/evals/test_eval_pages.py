"""The dashboard's pages for evals, in a browser."""

import asyncio

import httpx
import pytest

from rubric import Judgement, execute_run, sample_api
from rubric.reports.history import History
from rubric.server.app import create_app
from support.browser import chromium, visit
from support.scripted_judge import EXAMPLE, judge_prompt
from support.serving import serve

MARKUP = '"><img src=x onerror=alert(1)>/../?a#b'


async def judge(system, user):
    return Judgement(**judge_prompt(user))


async def quoting(system, user):
    return Judgement(justification=MARKUP, span_ids=[MARKUP], score=2)


def unruly(given):
    if given == "crash":
        raise ValueError(MARKUP)
    return {"spans": [{"id": MARKUP, "type": "tool_call", "data": MARKUP}], "final_output": MARKUP}


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    path = tmp_path_factory.mktemp("evals") / "history.db"
    for faults in (False, True):
        with serve(sample_api.create_app(faults)) as url:
            asyncio.run(execute_run(EXAMPLE, agent=f"{url}/agent", judge=judge, db_path=path))
    suite = {
        "name": MARKUP,
        "scenarios": [{"id": MARKUP, "input": MARKUP}, {"id": "crash", "input": "crash"}],
        "rubric": {"criteria": [{"name": MARKUP, "description": MARKUP}]},
    }
    asyncio.run(execute_run(suite, agent=unruly, judge=quoting, db_path=path))
    with serve(create_app(History(path))) as url:
        yield url


@pytest.fixture(scope="module")
def browser(dashboard):
    with chromium() as browser:
        yield browser


def test_from_a_score_card_to_the_span_that_a_justification_cites(browser, dashboard):
    with visit(browser, dashboard, within=dashboard) as page:
        page.get_by_role("link", name="Evals").click()
        page.get_by_role("link", name="e2", exact=True).click()
        assert page.locator("#cards b").all_inner_texts() == ["4.25", "4.50", "4.00", "4.00"]
        assert "7 of 8 reach 4" in page.locator("#cards .bad").inner_text()
        page.get_by_role("link", name="price-with-shipping").click()
        assert "It should say $94.00." in page.locator("#criterion-1").inner_text()
        assert "10 tokens" in page.locator(".tiles").inner_text()
        assert page.locator("#trajectory svg").count() == 4
        page.locator("#criterion-1").get_by_role("link", name="s4").click()
        cited = page.locator(":target")
        assert "A drill costs $89.00 with shipping." in cited.inner_text()
        assert cited.evaluate("span => getComputedStyle(span).boxShadow") != "none"
        cited.get_by_role("link", name="correctness").click()
        assert page.locator(":target").get_attribute("id") == "criterion-1"


def test_two_runs_side_by_side(browser, dashboard):
    with visit(browser, f"{dashboard}/evals/e2", within=dashboard) as page:
        page.get_by_role("link", name="Compare with e1").click()
        assert page.locator(".verdict strong").inner_text() == "REGRESSION"
        changed = page.locator("td.worse").all_inner_texts()
        assert changed == ["5 → 1", "4.50 → 2.50", "5.00 → 4.50", "4.50 → 4.25"]


def test_an_agents_or_judges_text_stays_text(browser, dashboard):
    with visit(browser, f"{dashboard}/evals", within=dashboard) as page:
        for link in (MARKUP, MARKUP):  # the suite, then its scenario
            page.get_by_role("link", name=link).click()
            assert page.locator("h1").inner_text() == MARKUP
            assert page.locator("img").count() == 0
        assert page.locator("#scores p").first.inner_text() == MARKUP
        page.goto(f"{dashboard}/evals/e3/scenario?id=crash")
        assert MARKUP in page.locator(".notice").inner_text()


@pytest.mark.parametrize(
    "path", ["e9", "x", "e1/scenario?id=absent", "compare?a=e1&b=e3", "e" + "9" * 30]
)
def test_a_wrong_address_is_a_404(dashboard, path):
    assert httpx.get(f"{dashboard}/evals/{path}", trust_env=False).status_code == 404
