import asyncio
import json

import httpx
import jsonschema_rs
import pytest

from rubric.sample_api import FAULTS, PASSWORD, USERNAME, create_app
from support.serving import serve

USER = {"name": "A", "email": "a@example.invalid"}
PRODUCT = {"sku": "ABC", "title": "Thing", "price_cents": 1}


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
