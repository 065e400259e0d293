import pytest

from rubric.server.store import open_store
from rubric.server.verify.calls import AuditLog, Call
from support.browser import chromium, visit
from support.packs import ok
from support.verify_api import REFUND, call, new_key, serving

PAGES = [
    "/",
    "/packs",
    "/audit",
    "/runs/1",
    "/runs/1/report.json",
    "/evals",
    "/absent",
    "/v1/verify",
]


@pytest.mark.parametrize(
    "flags",
    [
        ("--host", "0.0.0.0"),
        ("--host", "::"),
        ("--host", ""),
        ("--host", "shop.invalid"),
        ("--require-key",),
    ],
)
def test_beyond_loopback_every_page_needs_a_key(flags):
    reader, caller = new_key("reader", "--dashboard"), new_key("caller", "--pack", "*")
    with serving(*flags) as client:
        for path in PAGES:
            assert (
                client.get(
                    path, headers={"Host": "localhost", "X-Forwarded-For": "127.0.0.1"}
                ).status_code
                == 401
            )
            assert client.get(path, headers={"X-API-Key": caller}).status_code == 403
        assert client.get("/", headers={"Authorization": b"Basic \xe9"}).status_code == 401
        assert "rubric keys create NAME --dashboard" in client.get("/").text
        assert client.get("/openapi.json").status_code == 401
        assert client.get("/openapi.json", headers={"X-API-Key": caller}).status_code == 200
        assert client.get("/packs", auth=("anyone", reader)).status_code == 200
        assert client.get("/", headers={"X-API-Key": reader}).status_code == 200
        assert [call(client, key).status_code for key in (None, reader, caller)] == [401, 403, 200]
        ok("keys", "revoke", "reader")
        assert client.get("/packs", auth=("anyone", reader)).status_code == 401


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "::1"])
def test_on_loopback_pages_are_open_and_the_api_is_not(host):
    with serving("--host", host) as client:
        assert [client.get(path).status_code for path in PAGES[:3]] == [200] * 3
        assert call(client, None).status_code == 401


def test_the_pages_in_a_browser():
    log, hostile = AuditLog(open_store()), "<img src=x onerror=alert(1)>"
    for n in range(1, 101):
        decision = "allow" if n <= 75 else "approval" if n <= 80 else "deny"
        failed = [] if decision == "allow" else ["window"]
        log.add(
            Call(pack_id=REFUND["pack_id"], decision=decision, score=1, failed=failed, latency_ms=n)
        )
    log.add(Call(pack_id=REFUND["pack_id"], status=422, latency_ms=5000))
    log.add(Call(pack_id=hostile, status=404, output=hostile))
    login = {"username": "me", "password": new_key("reader", "--dashboard")}
    with serving("--require-key") as client, chromium() as browser:
        url = str(client.base_url)
        with visit(browser, url, http_credentials=login) as page:
            page.get_by_role("link", name="Packs").click()
            cells = page.locator("tr", has_text=REFUND["pack_id"]).locator("td").all_inner_texts()
            assert cells[1:] == [
                "100",
                "75%",
                "75",
                "5",
                "20",
                "0",
                "50.0 ms",
                "95.0 ms",
                "window 25",
            ]
            page.get_by_role("link", name=REFUND["pack_id"]).click()
            page.get_by_role("link", name="Older calls").click()
            page.wait_for_url("**before=*")
            assert page.locator("tbody td:first-child").all_inner_texts() == ["#1"]
            page.get_by_role("link", name="Show all").click()
            page.get_by_text("Output", exact=True).click()
            assert page.locator("tbody tr").first.inner_text().count(hostile) == 2
            assert page.locator("img").count() == 0
