"""The workspace's pages, in a real browser."""

from pathlib import Path

import pytest

from support.browser import chromium, visit
from support.packs import ok
from support.verify_api import call, serving
from support.workspace import archive, as_, organisation, push

HOSTILE = '"><img src=x onerror=alert(1)>'


@pytest.mark.parametrize("width", [375, 1400])
def test_an_owner_runs_the_organisation_from_its_pages(width):
    key = organisation("acme")["owner"]
    ok("pack", "keygen", "acme")
    options = {"http_credentials": {"username": "me", "password": key}}
    options["viewport"] = {"width": width, "height": 800}
    with serving() as client, chromium() as browser:
        push(client, key, "acme/replies", "1", archive(signer="acme"))
        url = str(client.base_url)
        with visit(browser, f"{url}/org/", within=url, **options) as page:

            def press(name, role="button"):
                with page.expect_navigation():
                    page.get_by_role(role, name=name, exact=True).click()
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                assert page.locator("img").count() == 0

            press("Settings", "link")
            page.get_by_label("Store outputs").check()
            page.get_by_label("A new signer").fill(Path("acme.pub").read_text())
            press("Save")
            press("Members", "link")
            page.get_by_label("Name").fill("jo")
            press("Add member")
            press("Keys", "link")
            page.get_by_label("Name").fill("bot")
            page.get_by_label("Member", exact=True).select_option("jo")
            page.get_by_label("verify:run").check()
            press("Make key")
            bot = page.locator("#secret").inner_text()

            press("Packs", "link")
            press("acme/replies", "link")
            press("Vet")
            page.get_by_label("Reason").fill(HOSTILE)
            press("Publish")
            page.get_by_label("Visibility").select_option("public")
            page.get_by_label("Description").fill(f"Polite {HOSTILE}")
            press("Save")
            for attempt, output in enumerate(("", f"Hello {HOSTILE}"), 1):
                call(client, bot, {"pack_id": "acme/replies", "output": output, "attempt": attempt})
            page.reload()
            assert page.locator(".tile b").all_inner_texts()[:2] == ["50%", "1"]

            press("Keys", "link")
            page.locator("tr", has_text="bot").get_by_text("Revoke…").click()
            press("Revoke bot")
            assert client.get("/v1/me", headers=as_(bot)).status_code == 401
            press("Audit log", "link")
            assert "revoke key" in page.locator("#changes").inner_text()
            press("Catalogue", "link")
            page.get_by_label("Words to search for").fill("polite")
            press("Search")
            press("acme/replies", "link")
            assert page.locator("main").inner_text().count(HOSTILE) == 2
