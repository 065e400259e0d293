"""Every route, with every role and scope, from inside and outside the organisation."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from rubric.packs.format.model import sha256
from rubric.server.access import ROLES, SCOPES
from rubric.server.routes import api, oci, pages
from rubric.server.store import DEFAULT_PATH
from support.packs import ok
from support.verify_api import REFUND, call, new_key, serving
from support.workspace import archive, as_, key_of, manifest_of, organisation, push, release

PULL, PUSH, VET, VERIFY, MANAGE = SCOPES
ANYONE, ANY_KEY = "anyone", "any key"
PACK, FORMS = "/v1/packs/acme/replies", "/org/packs/acme/replies"
UPLOAD = "/v2/acme/replies/blobs/uploads/"


@dataclass(frozen=True)
class Row:
    request: str
    scope: str | None
    role: str = "member"
    body: object = None
    is_acmes: bool = True  # and not of whichever organisation asks


def own(request, scope, role="member", body=None):
    return Row(request, scope, role, body, is_acmes=False)


NEW_KEY = {"name": "new", "scopes": [MANAGE]}
TABLE = [
    own("GET /v1/catalogue", ANYONE),
    own("GET /catalogue", ANYONE),
    own("GET /catalogue/acme/open", ANYONE),
    own("GET /v1/packs/acme/open", ANYONE),
    own("GET /v2/_catalog", ANYONE),
    own("GET /v2/acme/open/manifests/1", ANYONE),
    own("GET /v2/", ANY_KEY),
    own("HEAD /v2/", ANY_KEY),
    own("GET /v1/me", None),
    own("GET /v1/settings", MANAGE),
    own("PATCH /v1/settings", MANAGE, "admin", {"store_outputs": True}),
    own("GET /v1/members", MANAGE),
    own("POST /v1/members", MANAGE, "admin", {"name": "new"}),
    own("POST /v1/members", MANAGE, "owner", {"name": "new", "role": "admin"}),
    Row("GET /v1/members/jo", MANAGE),
    Row("PATCH /v1/members/jo", MANAGE, "owner", {"role": "admin"}),
    Row("DELETE /v1/members/jo", MANAGE, "admin"),
    own("DELETE /v1/members/admin", MANAGE, "owner"),
    own("GET /v1/keys", MANAGE),
    own("POST /v1/keys", MANAGE, "admin", NEW_KEY),
    own("POST /v1/keys", MANAGE, "owner", NEW_KEY | {"member": "owner"}),
    Row("DELETE /v1/keys/{jos}", MANAGE, "admin"),
    Row("DELETE /v1/keys/{owners}", MANAGE, "owner"),
    own("GET /v1/changes", MANAGE, "admin"),
    own("GET /v1/packs", PULL),
    Row("POST /v1/packs", PUSH, "member", {"name": "acme/new"}),
    Row("POST /v1/packs", PUSH, "admin", {"name": "acme/new", "visibility": "public"}),
    Row(f"GET {PACK}", PULL),
    Row(f"PATCH {PACK}", PUSH, "admin", {"visibility": "public"}),
    Row("PATCH /v1/packs/acme/open", PUSH, "admin", {"visibility": "private"}),
    Row("DELETE /v1/packs/acme/empty", PUSH, "admin"),
    Row(f"POST {PACK}/guests", PUSH, "admin", {"guest": "beta"}),
    Row(f"DELETE {PACK}/guests/gamma", PUSH, "admin"),
    Row(f"POST {PACK}/vet", VET),
    Row(f"PUT {PACK}/published/{{digest}}", PUSH, "admin", {"reason": "Again"}),
    Row(f"DELETE {PACK}/published/{{digest}}", PUSH, "admin"),
    Row("POST /v1/verify", VERIFY, "member", {"pack_id": "acme/replies:1", "output": "Hi"}),
    Row("GET /v2/acme/replies/tags/list", PULL),
    Row("GET /v2/acme/replies/manifests/1", PULL),
    Row("GET /v2/acme/replies/blobs/{blob}", PULL),
    Row("HEAD /v2/acme/replies/manifests/1", f"{PULL} {PUSH}"),
    Row("HEAD /v2/acme/replies/blobs/{blob}", f"{PULL} {PUSH}"),
    Row("GET /v2/acme/open/manifests/draft", PULL),
    Row("GET /v2/acme/open/blobs/{draft}", PULL),
    Row("PUT /v2/acme/replies/manifests/3", PUSH, "member", "newer"),
    Row("PUT /v2/acme/replies/manifests/1", PUSH, "admin", "newer"),
    Row("PUT /v2/acme/replies/manifests/latest", PUSH, "admin", "newer"),
    Row(f"POST {UPLOAD}", PUSH),
    *(Row(f"{it} {UPLOAD}{{upload}}", PUSH) for it in ("GET", "PATCH", "PUT", "DELETE")),
    own("GET /org/", PULL),
    Row(f"GET {FORMS}", PULL),
    Row(f"POST {FORMS}/change", PUSH, "admin", {"visibility": "public"}),
    Row(f"POST {FORMS}/invite", PUSH, "admin", {"guest": "beta"}),
    Row(f"POST {FORMS}/uninvite", PUSH, "admin", {"guest": "gamma"}),
    Row(f"POST {FORMS}/vet", VET, "member", {}),
    Row(f"POST {FORMS}/publish", PUSH, "admin", {"reason": "Again"}),
    Row(f"POST {FORMS}/withdraw", PUSH, "admin", {}),
    *(own(f"GET /org/{it}", MANAGE) for it in ("members", "keys", "settings")),
    own("GET /org/audit", MANAGE, "admin"),
    own("POST /org/members", MANAGE, "admin", {"name": "new"}),
    Row("POST /org/members/jo/role", MANAGE, "owner", {"role": "admin"}),
    Row("POST /org/members/jo/remove", MANAGE, "admin", {}),
    own("POST /org/keys", MANAGE, "admin", NEW_KEY),
    Row("POST /org/keys/{jos}/revoke", MANAGE, "admin", {}),
    own("POST /org/settings", MANAGE, "admin", {"store_outputs": "on"}),
]


def is_allowed(row, org, role, scopes):
    if row.scope == ANYONE or (row.scope == ANY_KEY and org):
        return True
    if role is None or (row.is_acmes and org != "acme"):
        return False
    has_scope = row.scope is None or any(it in scopes for it in row.scope.split())
    return has_scope and ROLES.index(role) >= ROLES.index(row.role)


def test_the_table_has_every_route():
    listed = [re.sub("{.*}", "x", row.request).split() for row in TABLE]
    for route in (*api.router.routes, *oci.router.routes, *pages.router.routes):
        for method in route.methods:
            assert any(m == method and route.path_regex.match(it) for m, it in listed), route


@pytest.fixture
def world():
    """acme has a private pack and a public one, each with a published version and a newer one."""
    acme, _, _ = map(organisation, ("acme", "beta", "gamma"))
    key, names = acme["owner"], {}
    with serving("--require-key", "--rate", 10**6) as client:
        for name, newer in (("acme/open", "draft"), ("acme/replies", "2")):
            first, second = archive(name), archive(name, "0.2.0")
            names |= {"digest": release(client, key, name, "1", first), "blob": sha256(first)}
            push(client, key, name, newer, second)
            names |= {newer: sha256(second), "newer": manifest_of(second)}
        for path, body in (
            ("/v1/members", {"name": "jo"}),
            ("/v1/packs", {"name": "empty"}),
            (f"{PACK}/guests", {"guest": "gamma"}),
        ):
            client.post(path, json=body, headers=as_(key)).raise_for_status()
        client.patch("/v1/packs/acme/open", json={"visibility": "public"}, headers=as_(key))
        names |= {
            "jos": key_of("acme", "jo", "jo", [PULL]).split("_")[1],
            "owners": key.split("_")[1],
        }
        yield client, names, acme


def send(client, row, key, names):
    method, path = row.request.split()
    request = {"headers": as_(key), "json": row.body}
    if "{upload}" in path:
        place = client.post(UPLOAD, headers=as_(key)).headers.get("location", f"{UPLOAD}none")
        path = f"{place}?digest={sha256(b'')}"
    if isinstance(row.body, str):
        request |= {"content": names[row.body], "json": None}
    if method == "POST" and path.startswith("/org/"):
        token = pages._token(SERVICES[-1], Holder(key.split("_")[1] if key else ""))
        request |= {"data": row.body | {"token": token, "digest": names["digest"]}, "json": None}
    return client.request(method, path.format(**names), **request)


@dataclass
class Holder:
    id: str


SERVICES = []


@pytest.fixture(autouse=True)
def service_at_hand(monkeypatch):
    """A key with no page to read still gets its form's token, so that only its rights refuse it."""
    start = pages.Service.__init__

    def note(self, *arguments, **options):
        SERVICES[:] = [self]
        start(self, *arguments, **options)

    monkeypatch.setattr(pages.Service, "__init__", note)


@pytest.mark.parametrize("org", ["acme", "beta"])
def test_each_route_allows_what_the_table_says(world, org):
    client, names, _ = world
    callers = [
        (None, None, (), None),
        ("server", None, (), new_key("k", "--pack", "*", "--dashboard")),
    ]
    for role in ROLES:
        for scopes in [SCOPES, *([it] for it in SCOPES)]:
            callers.append((org, role, scopes, key_of(org, role, f"{role} {scopes}"[:60], scopes)))
    clean, wrong = DEFAULT_PATH.read_bytes(), []
    shutil.copytree(".rubric/registry", "kept")
    for row in TABLE:
        for *who, key in callers:
            answer = send(client, row, key, names)
            status, is_changed = answer.status_code, DEFAULT_PATH.read_bytes() != clean
            if not (status < 400 if is_allowed(row, *who) else status in (401, 403, 404)):
                wrong.append((row.request, who, status))
            if is_changed and status >= 400 and row.request != "POST /v1/verify":
                wrong.append((row.request, who, "was refused, and changed the store"))
            if is_changed:
                DEFAULT_PATH.write_bytes(clean)
                shutil.copytree("kept", ".rubric/registry", dirs_exist_ok=True)
    assert not wrong


def test_a_private_pack_is_refused_as_one_that_does_not_exist(world):
    client, names, acme = world
    outsiders = [
        None,
        key_of("beta", "owner", "k", SCOPES),
        new_key("k", "--pack", "*", "--dashboard"),
    ]
    client.patch("/v1/settings", json={"store_outputs": True}, headers=as_(acme["owner"]))
    call(client, acme["member"], {"pack_id": "acme/replies", "output": "confidential"})
    for key in outsiders:
        for row in TABLE:
            if "replies" in row.request + str(row.body) and not isinstance(row.body, str):
                body = row.body and {k: v.replace("replies", "absent") for k, v in row.body.items()}
                absent = Row(row.request.replace("replies", "absent"), None, body=body)
                answers = [send(client, it, key, names) for it in (row, absent)]
                assert len({(it.status_code, it.text) for it in answers}) == 1, row
    ok("audit", "--prune", 0)
    call(client, acme["member"], {"pack_id": "acme/replies", "output": "confidential"})
    lists = "/v1/catalogue /v2/_catalog /v1/packs /catalogue /org/ /org/audit /openapi.json"
    for key in outsiders:
        for path in [*lists.split(), "/packs", "/audit", "/v1/changes"]:
            assert not re.search(
                "acme/replies|confidential", client.get(path, headers=as_(key)).text
            )
    assert "confidential" in client.get("/org/audit", headers=as_(acme["admin"])).text


def test_a_guest_has_what_is_published_while_invited(world):
    client, _, acme = world
    guest = key_of("gamma", "member", "k", SCOPES)

    def statuses():
        pulls = (client.get(f"/v2/acme/replies/manifests/{it}", headers=as_(guest)) for it in "12")
        verify = call(client, guest, {"pack_id": "acme/replies", "output": "Hi"})
        return [it.status_code for it in (*pulls, verify)]

    client.post(f"{PACK}/vet", headers=as_(acme["member"]))
    assert statuses() == [200, 404, 200]
    assert client.get(PACK, headers=as_(guest)).json()["guests"] == []
    client.delete(f"{PACK}/guests/gamma", headers=as_(acme["admin"]))
    assert statuses() == [404] * 3


def test_no_key_gives_more_than_it_has_and_an_owner_remains():
    acme = organisation("acme")
    narrow = key_of("acme", "owner", "k", [MANAGE, VERIFY], packs=["acme/a*"], rate=100)
    fits = {"name": "new", "scopes": [VERIFY], "packs": ["acme/ab"], "rate": 100}
    with serving() as client:
        for change in (
            {"scopes": [PUSH]},
            {"packs": []},
            {"packs": ["acme/*"]},
            {"rate": None},
            {},
        ):
            answer = client.post("/v1/keys", json=fits | change, headers=as_(narrow))
            assert answer.status_code == (403 if change else 201)
        client.headers.update(as_(acme["owner"]))
        assert client.patch("/v1/members/owner", json={"role": "admin"}).status_code == 409
        assert client.delete("/v1/members/owner").status_code == 409
        client.patch("/v1/members/admin", json={"role": "member"})
        assert client.get("/v1/changes", headers=as_(acme["admin"])).status_code == 403
        client.delete("/v1/members/member")
        client.post("/v1/members", json={"name": "member"})
        assert client.get("/v1/me", headers=as_(acme["member"])).status_code == 401


def test_another_site_cannot_act_with_a_browsers_key():
    login = "me", organisation("acme")["owner"]
    with serving() as client:
        assert client.post("/org/members", data={"name": "x"}, auth=login).status_code == 403
        assert client.post("/v1/members", json={"name": "x"}, auth=login).status_code == 401
        assert client.post(UPLOAD, auth=login, headers={"Origin": "null"}).status_code == 403


def test_each_key_has_its_own_rate_and_outputs_need_an_admins_word():
    acme, old = organisation("acme"), new_key("old", "--pack", "*")
    slow = key_of("acme", "member", "slow", [VERIFY], rate=2)
    body = REFUND | {"output": "confidential"}
    with serving("--store-outputs", "--rate", 3) as client:
        answers = [call(client, slow, body) for _ in range(3)]
        assert [it.status_code for it in answers] == [200, 200, 429]
        assert 0 < int(answers[-1].headers["retry-after"]) <= 30
        assert [call(client, old).status_code for _ in range(4)] == [200, 200, 200, 429]
        assert client.get("/v1/me", headers=as_(acme["member"])).status_code == 200
    assert b"confidential" not in Path(DEFAULT_PATH).read_bytes()


def test_a_key_for_other_packs_does_nothing_to_this_one(world):
    client, names, _ = world
    key = key_of("acme", "owner", "narrow", SCOPES, packs=["acme/op*"])
    for row in (it for it in TABLE if "replies" in it.request + str(it.body)):
        assert send(client, row, key, names).status_code in (403, 404), row
    assert [it["name"] for it in client.get("/v1/packs", headers=as_(key)).json()] == ["acme/open"]


def test_the_host_hears_of_a_guest_who_has_left(world):
    client, _, acme = world
    client.post(f"{PACK}/guests", json={"guest": "member@beta"}, headers=as_(acme["admin"]))
    client.delete("/v1/members/member", headers=as_(key_of("beta", "owner", "k", SCOPES)))
    assert (
        client.get("/v1/changes", headers=as_(acme["admin"])).json()[0]["action"]
        == "end invitation"
    )
