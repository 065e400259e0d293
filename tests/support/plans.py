"""Small plans for the engine, and a store that they can create in and delete from."""

import asyncio
import itertools
import json

import anyio

from rubric.core.capture import Capture, Source
from rubric.core.case import Tier
from rubric.core.contract import Contract
from rubric.core.plan import EndpointPlan, Load, Plan, Pool, Step
from rubric.core.target import Target, Transport
from rubric.core.template import Slot, Template
from rubric.core.unique import Unique
from rubric.engine.execute import execute
from support.raw_server import response

CREATE = Step(
    Template("POST", (b"/things",), body=(b'{"name":', Slot("name", "json"), b"}")),
    uniques={"name": Unique(prefix="thing-")},
    capture=Capture("things", {"id": Source("body", ("id",))}),
)
DELETE = Template("DELETE", (b"/things/", Slot("id", "url")))
POOLS = {"things": Pool(CREATE, DELETE, missing={"id": "none"})}
CREATES = EndpointPlan("POST /things", (CREATE,))
DELETES = EndpointPlan("DELETE /things/{id}", (Step(DELETE, consumes="things"),))


def step(path, tier=Tier.HAPPY, method="GET"):
    return Step(Template(method, (path.encode(),)), tier)


def get(path, schema=None, **settings):
    contract = Contract({"200": {"application/json": schema}} if schema else {})
    return EndpointPlan(f"GET {path}", (step(path),), contract, **settings)


def plan(url, *endpoints, transport=None, timeout=30.0, **load):
    if "duration" in load or "stages" in load:
        load.setdefault("requests", None)
    target = Target(url, transport or Transport(timeout=timeout))
    return Plan(target, endpoints or (get("/"),), Load(**load), POOLS, seed=7)


def run(plan, **options):
    return anyio.run(lambda: execute(plan, **options))


def sent(tally):
    """The sum of the three counts."""
    return tally.requests + tally.setup_requests + tally.cleanup_requests


class Store:
    """A handler for `raw_server`. A name can be used once, and a row deleted once."""

    def __init__(self, create_seconds=0.0):
        self.rows = set()
        self.names = set()
        self._ids = itertools.count(1)
        self._create_seconds = create_seconds

    async def __call__(self, seen):
        if seen.method == "POST":
            name = json.loads(seen.body)["name"]
            if name in self.names:
                return response(409)
            self.names.add(name)
            self.rows.add(key := str(next(self._ids)))
            await asyncio.sleep(self._create_seconds)
            return response(201, {"id": int(key)})
        if seen.method == "DELETE":
            key = seen.target.rpartition("/")[2]
            found = key in self.rows
            self.rows.discard(key)
            return response(204, b"") if found else response(404)
        return response()
