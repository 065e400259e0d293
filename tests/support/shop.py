"""Carts that must be locked before they are paid, each by its owner, and a catalogue to browse."""

from collections import Counter
from itertools import count
from pathlib import Path

from .serving import serve
from .site import FORBIDDEN, GONE, Site, query
from .tiny import NUMBER, TEXT, Tiny, crud, fields
from .watched import report_of

CONFLICT = 409, {"error": "not in that state"}
BUY = """
[[journeys]]
name = "buy"
steps = ["POST /carts", "POST /carts/{id}/lock", "POST /carts/{id}/pay"]
"""


def paged(api, path, rows):
    """A list by cursor, of 50 rows a page."""

    @api.route(f"GET {path}", parameters=[query("cursor", TEXT)])
    def page(call):
        cursor = call.query.get("cursor", "")
        start = int(cursor[1:]) if cursor[1:].isdecimal() else 0
        more = {"next_cursor": f"c{start + 50}" if start + 50 < len(rows) else None}
        return 200, {"items": list(rows.values())[start : start + 50], **more}


class Shop(Site):
    def __init__(self, users=1, products=200):
        super().__init__()
        self.accounts |= {f"buyer{n}": {"role": "member"} for n in range(users)}
        lines = [f"token-of-buyer{n}" for n in range(users)]
        Path("users.csv").write_text("\n".join(["token", *lines]))
        self.carts = self.tables["carts"] = {1: {"id": 1, "owner": "buyer0", "state": "open"}}
        self.products = {n: {"id": n, "name": f"product {n}"} for n in range(1, products + 1)}
        self.read, self.paid, self.lines, self.notes = Counter(), Counter(), [], []
        self._keys = count(2)
        paged(self, "/products", self.products)
        self.route("GET /products/{id}", numbers=["id"])(self._product)
        self.route("POST /carts", fields("note"), 201)(self._create)
        self.route("GET /carts")(lambda call: (200, self._own(call)))
        line = fields("product_id", product_id=NUMBER, quantity=NUMBER)
        for endpoint, body, work in (
            ("GET /carts/{cart_id}", None, lambda call, cart: (200, cart)),
            ("DELETE /carts/{cart_id}", None, lambda call, cart: (204, self.carts.pop(cart["id"]))),
            ("POST /carts/{cart_id}/lines", line, self._add),
            ("POST /carts/{cart_id}/lock", None, self.lock),
            ("POST /carts/{cart_id}/pay", None, self.pay),
        ):
            self.on_cart(endpoint, body, work)

    def on_cart(self, endpoint, body, work):
        def handler(call):
            cart = self.carts.get(int(call.path["cart_id"]))
            if cart is None:
                return GONE
            return work(call, cart) if cart["owner"] == call.user else FORBIDDEN

        self.reroute(endpoint, body, numbers=["cart_id"])(handler)

    def _own(self, call):
        return [cart for cart in self.carts.values() if cart["owner"] == call.user]

    def _product(self, call):
        self.read[key := int(call.path["id"])] += 1
        return (200, self.products[key]) if key in self.products else GONE

    def _create(self, call):
        key = next(self._keys)
        self.notes.append(call.body["note"])
        self.carts[key] = {"id": key, "owner": call.user, "state": "open", **call.body}
        return 201, self.carts[key]

    def _add(self, call, cart):
        if call.body.get("product_id") not in self.products:
            return 422, {"error": "no such product"}
        self.lines.append(call.body)
        return 200, cart

    def lock(self, call, cart):
        if cart["state"] != "open":
            return CONFLICT
        cart["state"] = "locked"
        return 200, cart

    def pay(self, call, cart):
        if cart["state"] != "locked":
            return CONFLICT
        cart["state"] = "paid"
        self.paid[call.user] += 1
        return 200, cart


def loaded(api, settings, *flags, command="run"):
    """The report of a run with this rubric.toml, which has left all as it was."""
    Path("rubric.toml").write_text(settings)
    before = api.state()
    flags = ("--users", "users.csv", *flags, *["--no-races"] * (command == "run"))
    with serve(api) as url:
        report = report_of(command, url, *flags)
    assert api.state() == before
    assert report["leftovers"] == report["changed"] == []
    report.journeys = {journey["name"]: journey for journey in report["journeys"]}
    return report


def tracker():
    """Issues that each project numbers for itself. Returns the API, and its issues by both keys."""
    api, numbers = Tiny(), Counter({str(project): 6 for project in range(1, 8)})
    projects = crud(api, "/projects", {key: {"id": int(key), "name": key} for key in numbers})
    issues = {
        (p, str(n)): {"number": n, "title": f"old {p} {n}"} for p in numbers for n in range(1, 7)
    }
    every, one = "/projects/{project}/issues", "/projects/{project}/issues/{number}"

    @api.route(f"POST {every}", fields("title"), 201, ["project"])
    def create(call):
        if (project := call.path["project"]) not in projects:
            return GONE
        numbers[project] += 1
        issues[project, str(numbers[project])] = row = {"number": numbers[project], **call.body}
        return 201, row

    api.route(f"GET {every}", numbers=["project"])(
        lambda call: (200, [row for key, row in issues.items() if key[0] == call.path["project"]])
    )
    for method, body, work in (
        ("GET", None, lambda key, call: issues[key]),
        ("PATCH", fields("title"), lambda key, call: issues[key].update(call.body) or issues[key]),
        ("DELETE", None, lambda key, call: issues.pop(key)),
    ):
        api.route(f"{method} {one}", body, numbers=["project", "number"])(
            lambda call, work=work: (
                (200, work(key, call)) if (key := tuple(call.path.values())) in issues else GONE
            )
        )
    return api, issues
