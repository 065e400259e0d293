"""A small API with several users, whose rules a test bends one at a time."""

import copy
from itertools import count
from pathlib import Path

from .serving import serve
from .tiny import NUMBER, Tiny, fields
from .watched import report_of

LOGIC = {
    *("cross_user_access", "role_bypass", "access_mismatch", "mass_assignment", "lost_write"),
    *("failed_write_applied", "not_idempotent", "race", "pagination", "filter_ignored"),
}
PEOPLE = {"first": "member", "second": "member", "boss": "admin"}
GONE, FORBIDDEN = (404, {"error": "not found"}), (403, {"error": "forbidden"})


def users_file(*names):
    lines = [f"{name},{name}-secret,{PEOPLE[name]}" for name in names or PEOPLE]
    Path("users.csv").write_text("\n".join(["username,password,role", *lines]))
    return "users.csv"


def query(name, schema=NUMBER):
    return {"name": name, "in": "query", "schema": schema}


class Site(Tiny):
    """Its handlers get the caller's name as `call.user`."""

    def __init__(self):
        scheme = {"type": "http", "scheme": "bearer"}
        super().__init__(
            components={"securitySchemes": {"token": scheme}}, security=[{"token": []}]
        )
        self.accounts = {
            name: {"id": number, "username": name, "password": f"{name}-secret", "role": role}
            for number, (name, role) in enumerate(PEOPLE.items(), 1)
        }
        self.tables = {"accounts": self.accounts}
        self.numbers = count(100)
        Tiny.route(self, "POST /login", fields("username", "password"), security=[])(self._log_in)

    def _log_in(self, call):
        account = self.accounts.get(call.body.get("username"))
        if account and account["password"] == call.body.get("password"):
            return 200, {"token": f"token-of-{account['username']}"}
        return 401, {"error": "wrong password"}

    def route(self, endpoint, *args, **more):
        add = super().route(endpoint, *args, **more)

        def logged_in(handler):
            def checked(call):
                call.user = call.headers.get("authorization", "").removeprefix("Bearer token-of-")
                if call.user not in self.accounts and more.get("security") != []:
                    return 401, {"error": "log in"}
                return handler(call)

            return add(checked)

        return logged_in

    def is_admin(self, call):
        return self.accounts[call.user]["role"] == "admin"

    def kind(self, path, body=None, *, may=None, listed=None, extra=None, refusal=GONE):
        """Rows with an owner, one for each user to begin with. `may` has the rule for a method
        where that is not "only the owner", and `listed` the rule for the list."""
        body, may = body or fields("title"), may or {}
        names = list(body["properties"])
        rows = self.tables[path] = {}

        def owns(call, row):
            return row["owner"] == call.user

        def store(user, values):
            key = next(self.numbers)
            rows[key] = {
                **dict.fromkeys(names),
                **(extra or {}),
                **values,
                "id": key,
                "owner": user,
            }
            return rows[key]

        def given(call):
            return {name: call.body[name] for name in names if name in call.body}

        def create(call):
            if not may.get("POST", lambda call, row: True)(call, None):
                return FORBIDDEN
            return 201, store(call.user, given(call))

        def on_row(method, work):
            def handler(call):
                row = rows.get(int(call.path["id"])) if call.path["id"].isdecimal() else None
                if row is None:
                    return GONE
                return work(call, row) if may.get(method, owns)(call, row) else refusal

            return handler

        for user in PEOPLE:
            store(user, {names[0]: f"kept by {user}"})
        shown = listed or owns
        self.route(f"GET {path}")(
            lambda call: (
                200,
                {"data": [r for r in rows.values() if shown(call, r)], "has_more": False},
            )
        )
        self.route(f"POST {path}", body, 201)(create)
        item = {"numbers": ["id"]}
        self.route(f"GET {path}/{{id}}", **item)(on_row("GET", lambda call, row: (200, row)))
        update = on_row("PUT", lambda call, row: (200, row.update(given(call)) or row))
        self.route(f"PUT {path}/{{id}}", body, **item)(update)
        delete = on_row("DELETE", lambda call, row: (204, rows.pop(row["id"])))
        self.route(f"DELETE {path}/{{id}}", status=204, **item)(delete)
        self.on_row = on_row
        return rows

    def state(self):
        return copy.deepcopy(self.tables)


def anybody(call, row):
    return True


def checked(site, *flags, command="fuzz", url=None):
    """The report of a run that has left all as it was."""
    before = site.state()
    flags = ("--requests", 1 if command == "fuzz" else 40, *flags)
    if url:
        report = report_of(command, url, *flags)
    else:
        with serve(site) as url:
            report = report_of(command, url, *flags)
    assert site.state() == before
    assert report["leftovers"] == report["changed"] == []
    return report


def logic(report):
    return [pair for pair in report.kinds("error", "warning") if pair[0] in LOGIC]
