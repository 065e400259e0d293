import asyncio
import csv
import json
import re

import httpx
import jsonschema_rs
import pytest

from rubric.sample_api import FAULTS, PASSWORD, USERNAME, USERS_FILE, create_app
from support.serving import serve

USER = {"name": "A", "email": "a@example.invalid"}
PRODUCT = {"sku": "ABC", "title": "Thing", "price_cents": 1}
ADDRESS = {"street": "4 Elm Street", "city": "Salem", "postcode": "97301", "country": "US"}
CARD = {"message": "Enjoy", "amount_cents": 1000}


@pytest.fixture(scope="module", params=[True, False], ids=["faults", "correct"])
def running(request):
    with serve(create_app(faults=request.param)) as url:
        yield url, request.param


@pytest.fixture
def faults(running):
    return running[1]


@pytest.fixture
def shop(running):
    with httpx.Client(
        base_url=running[0], headers={"Connection": "close"}, trust_env=False
    ) as client:
        assert client.post("/reset").status_code == 204
        yield client


def bearer(shop, name):
    token = shop.post("/login", json={"username": name, "password": f"{name}-password"}).json()
    return {"Authorization": f"Bearer {token['access_token']}"}


@pytest.fixture
def demo(shop):
    """The shop, logged in as user 1."""
    shop.headers.update(bearer(shop, "demo"))
    return shop


def ids(answer):
    return [row["id"] for row in answer.json()]


def test_the_document_is_the_same_without_the_faults():
    assert create_app().openapi() == create_app(faults=False).openapi()


def test_each_fault_names_a_documented_endpoint(shop):
    paths = shop.get("/openapi.json").json()["paths"]
    assert {f"{m.upper()} {path}" for path, item in paths.items() for m in item} > set(FAULTS)


def test_empty_name(shop, faults):
    assert shop.post("/users", json=USER | {"name": ""}).status_code == (500 if faults else 201)
    assert shop.put("/users/2", json={"name": "", "email": "b@example.invalid"}).status_code == 200


def test_overflow(shop, faults):
    order = {"product_id": shop.post("/products", json=PRODUCT).json()["id"], "quantity": 2**31 - 1}
    assert shop.post("/users/1/orders", json=order).status_code == (500 if faults else 201)


def test_slow_report(shop, faults):
    answer = shop.get("/reports/sales")
    assert answer.json() == {"orders": 3, "total_cents": 14050}
    assert not faults or answer.elapsed.total_seconds() > 0.25


def test_broken_schema(shop, faults):
    schema = shop.get("/openapi.json").json()["components"]["schemas"]["Product"]
    assert jsonschema_rs.is_valid(schema, shop.get("/products/1").json()) is not faults
    assert jsonschema_rs.is_valid(schema, shop.get("/products").json()[0])


@pytest.mark.parametrize("planted", [True, False])
def test_race(planted):
    async def create_together(path, body):
        transport = httpx.ASGITransport(create_app(faults=planted))
        async with httpx.AsyncClient(transport=transport, base_url="http://shop.invalid") as client:
            answers = await asyncio.gather(*(client.post(path, json=body) for _ in range(2)))
            answers.append(await client.post(path, json=body))
        return [answer.status_code for answer in answers]

    assert asyncio.run(create_together("/products", PRODUCT)) == [201, 201 if planted else 409, 409]
    assert asyncio.run(create_together("/users", USER)) == [201, 409, 409]


def test_orders_tie_users_to_products(shop):
    user = shop.post("/users", json=USER).json()["id"]
    product = shop.post("/products", json=PRODUCT).json()["id"]
    order = shop.post(f"/users/{user}/orders", json={"product_id": product, "quantity": 2.0}).json()
    assert (user, product, order["id"], order["total_cents"]) == (4, 4, 4, 502)
    assert shop.get("/users/1/orders/4").status_code == 404
    assert shop.post("/users/4/orders", json={"product_id": 9, "quantity": 1}).status_code == 404
    assert shop.delete("/products/4").status_code == 409
    assert shop.delete("/users/4").status_code == 204
    assert shop.get("/users/4/orders/4").status_code == 404
    assert shop.delete("/products/4").status_code == 204
    assert shop.post("/products", json=PRODUCT).json()["id"] == 5


def test_login(shop):
    assert shop.get("/me").status_code == 401
    assert shop.get("/me", headers={"Authorization": b"Bearer \xe9"}).status_code == 401
    assert shop.post("/login", json={"username": USERNAME, "password": "é"}).status_code == 401
    token = shop.post("/login", json={"username": USERNAME, "password": PASSWORD}).json()
    headers = {"Authorization": f"Bearer {token['access_token']}"}
    assert shop.get("/me", headers=headers).json()["id"] == 1
    assert len(shop.get("/me/orders", headers=headers).json()) == 1


def test_each_account_in_the_file_is_a_user_of_its_own(shop):
    header, *accounts = csv.reader(USERS_FILE.read_text().splitlines())
    assert header == ["username", "password", "role"]
    assert accounts[0] == [USERNAME, PASSWORD, "customer"]
    assert [role for _, _, role in accounts] == ["customer", "customer", "admin"]
    for user_id, (name, password, role) in enumerate(accounts, start=1):
        assert password == f"{name}-password"
        headers = bearer(shop, name)
        assert shop.get("/me", headers=headers).json()["id"] == user_id
        assert ids(shop.get("/addresses", headers=headers)) == [user_id]
        assert ids(shop.get("/gift-cards", headers=headers)) == [user_id]
        status = shop.get("/admin/stats", headers=headers).status_code
        assert status == (200 if role == "admin" else 403)
    assert shop.post("/login", json={"username": "admin", "password": PASSWORD}).status_code == 401


def test_private_routes_need_a_token(shop):
    for path, item in shop.get("/openapi.json").json()["paths"].items():
        if path.startswith(("/addresses", "/gift-cards", "/admin")):
            for method in item:
                assert shop.request(method, path.format(address_id=1, card_id=1)).status_code == 401


@pytest.mark.parametrize("other", ["second", "admin"])
def test_cross_user_access(demo, faults, other):
    before = demo.get("/addresses/1").json(), demo.get("/gift-cards/1").json()
    headers = bearer(demo, other)
    assert demo.get("/addresses/1", headers=headers).status_code == (200 if faults else 404)
    for method, path, body in [
        ("PATCH", "/addresses/1", ADDRESS),
        ("DELETE", "/addresses/1", None),
        ("GET", "/gift-cards/1", None),
        ("PUT", "/gift-cards/1", CARD),
        ("POST", "/gift-cards/1/redeem", None),
        ("DELETE", "/gift-cards/1", None),
    ]:
        assert demo.request(method, path, json=body, headers=headers).status_code == 404
    assert (demo.get("/addresses/1").json(), demo.get("/gift-cards/1").json()) == before


def test_lost_write(demo, faults):
    assert demo.patch("/addresses/1", json=ADDRESS).json() == ADDRESS | {"id": 1}
    stored = ADDRESS | {"id": 1, "city": "Leeds" if faults else "Salem"}
    assert demo.get("/addresses/1").json() == stored


def test_ignored_filter(demo, faults):
    assert demo.post("/addresses", json=ADDRESS).status_code == 201
    assert ids(demo.get("/addresses?country=US")) == ([1, 4] if faults else [4])
    assert ids(demo.get("/addresses?offset=1")) == [4]


def test_overlapping_pages(demo, faults):
    for _ in range(3):
        demo.post("/gift-cards", json=CARD)
    assert ids(demo.get("/gift-cards?limit=2")) == [1, 4]
    assert ids(demo.get("/gift-cards?limit=2&offset=2")) == ([4, 5] if faults else [5, 6])


def test_ignored_idempotency_key(demo, faults):
    def create(body=CARD, **headers):
        return demo.post("/gift-cards", json=body, headers={"Idempotency-Key": "k", **headers})

    first, repeat = create(), create()
    assert (first.status_code, repeat.status_code) == (201, 201)
    assert (repeat.json() == first.json()) is not faults
    assert ids(demo.get("/gift-cards")) == ([1, 4, 5] if faults else [1, 4])
    assert create(CARD | {"message": "Other"}).status_code == (201 if faults else 409)
    assert create(**bearer(demo, "second")).json()["id"] > 4
    assert demo.delete("/gift-cards/4").status_code == 204
    assert create().json()["id"] > 4


def test_mass_assignment(demo, faults):
    schema = demo.get("/openapi.json").json()["components"]["schemas"]["GiftCardChange"]
    assert schema["properties"].keys() == CARD.keys()
    body = CARD | {"amount_cents": 2500}
    answer = demo.put("/gift-cards/1", json=body | {"balance_cents": 7})
    assert answer.status_code == (200 if faults else 422)
    assert demo.get("/gift-cards/1").json()["balance_cents"] == (7 if faults else 2500)
    assert demo.put("/gift-cards/1", json=body | {"status": "redeemed"}).status_code == 422


def test_refused_write_is_applied(demo, faults):
    before = demo.get("/gift-cards/1").json()
    assert demo.put("/gift-cards/1", json=CARD).status_code == 409
    assert demo.get("/gift-cards/1").json() == before | ({"message": "Enjoy"} if faults else {})
    raised = CARD | {"amount_cents": 3000}
    for _ in range(2):
        answer = demo.put("/gift-cards/1", json=raised)
        assert answer.json() == before | raised | {"balance_cents": 3000}


def test_a_card_is_redeemed_once_and_can_still_be_deleted(demo):
    card = demo.post("/gift-cards/1/redeem").json()
    assert (card["status"], card["balance_cents"]) == ("redeemed", 0)
    assert (
        demo.put("/gift-cards/1", json=CARD | {"amount_cents": 3000}).json()["balance_cents"] == 0
    )
    assert demo.post("/gift-cards/1/redeem").status_code == 409
    assert demo.delete("/gift-cards/1").status_code == 204
    assert demo.get("/gift-cards/1").status_code == 404


@pytest.mark.anyio
@pytest.mark.parametrize("planted", [True, False])
async def test_redeem_race(planted):
    transport = httpx.ASGITransport(create_app(faults=planted))
    async with httpx.AsyncClient(transport=transport, base_url="http://shop.invalid") as client:
        token = await client.post("/login", json={"username": USERNAME, "password": PASSWORD})
        client.headers["Authorization"] = f"Bearer {token.json()['access_token']}"
        answers = await asyncio.gather(*(client.post("/gift-cards/1/redeem") for _ in range(2)))
        assert [answer.status_code for answer in answers] == [200, 200 if planted else 409]
        await client.post("/reset")
        await asyncio.gather(client.post("/gift-cards/1/redeem"), client.delete("/gift-cards/1"))
        assert ids(await client.get("/gift-cards")) == []


def test_role_bypass(demo, faults):
    assert demo.get("/admin/customers").status_code == (200 if faults else 403)
    assert ids(demo.get("/admin/customers", headers=bearer(demo, "admin"))) == [1, 2]


def test_slow_limit(shop, faults):
    headers = bearer(shop, "admin")

    def seconds(limit):
        answer = shop.get(f"/admin/customers?limit={limit}", headers=headers)
        return answer.raise_for_status().elapsed.total_seconds()

    assert any(seconds(500) < 0.29 for _ in range(5))
    assert seconds(1000) > 0.55 if faults else any(seconds(1000) < 0.29 for _ in range(5))
    assert shop.get("/admin/customers?limit=1001", headers=headers).status_code == 422


def test_private_rows_go_with_their_user_and_come_back_with_a_reset(demo):
    before = demo.get("/addresses").json(), demo.get("/gift-cards").json()
    key, second = {"Idempotency-Key": "k"}, bearer(demo, "second")
    demo.post("/addresses", json=ADDRESS)
    demo.post("/gift-cards", json=CARD, headers=key)
    assert demo.delete("/users/1").status_code == 204
    assert demo.get("/addresses").status_code == 401
    assert demo.get("/addresses/1", headers=second).status_code == 404
    demo.post("/reset")
    assert (demo.get("/addresses").json(), demo.get("/gift-cards").json()) == before
    assert demo.post("/gift-cards", json=CARD).json()["id"] == 4
    assert demo.post("/gift-cards", json=CARD, headers=key).json()["id"] == 5


@pytest.mark.parametrize(
    "body",
    [
        *(
            json.dumps(PRODUCT | change)
            for change in [
                {"title": "\ud800"},
                {"tags": ["\ud800"]},
                {"category": "\ud800"},
                {"\ud800": 1},
                {"sku": "ABC\n"},
                {"price_cents": "1"},
                {"price_cents": True},
                {"price_cents": 1e308},
                {"price_cents": float("nan")},
                {"weight_kg": float("inf")},
                {"weight_kg": 10**400},
                {"weight_kg": True},
            ]
        ),
        '{"price_cents": ' + "9" * 5000 + "}",
        "[" * 100_000,
        b"\xff\xfe\xff",
        "",
    ],
    ids=lambda body: ascii(body[-30:]),
)
def test_invalid_bodies_are_refused(shop, body):
    answer = shop.post("/products", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code in (400, 422)
    assert answer.json()["detail"]


def test_the_400_for_an_unreadable_body_is_documented(demo):
    unreadable = {"content": b"\xff\xfe\xff", "headers": {"Content-Type": "application/json"}}
    for path, item in demo.get("/openapi.json").json()["paths"].items():
        for method, operation in item.items():
            if "requestBody" in operation:
                answer = demo.request(method, re.sub(r"{\w+}", "1", path), **unreadable)
                assert (answer.status_code, "400" in operation["responses"]) == (400, True), path


@pytest.mark.parametrize(
    "target",
    [
        "/users/1_0",
        "/users/1.0",
        "/users/0",
        "/users/" + "9" * 5000,
        "/users?limit=",
        "/users?limit=1&limit=2",
        "/products?category=",
    ],
    ids=lambda target: target[:30],
)
def test_invalid_parameters_are_refused(shop, target):
    assert shop.get(target).status_code == 422
