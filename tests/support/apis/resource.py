"""List, create, read, update and delete for one kind."""

from collections import Counter
from itertools import count
from urllib.parse import quote

from support.tiny import FLAG, NUMBER, TEXT, fields

from .links import NoLink
from .shapes import Refusal, checked, query, wrapped
from .table import EVENTS, NAMES, Table

NAME = {"type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9_-]{0,59}$", "example": NAMES[0]}
_UPSERT_FIELDS = {"name": "name", "get-or-create": "name", "enum": "event", "optional": "source"}
_PAGING = {
    "offset": ("limit", "offset"),
    "page": ("per_page", "page"),
    "cursor": ("limit", "cursor"),
}


class Resource:
    def __init__(self, server, kind, seed):
        self.server, self.kind, self.table = server, kind, Table(kind, seed)
        self.link = NoLink()  # what this kind depends on
        self.dependants = NoLink()  # and the same link, from its other end
        self.plural, self.parameter = f"{kind.noun}s", f"{kind.noun}_id"
        self.key_schema = NUMBER if self.table.numeric else {"type": "string", "format": "uuid"}
        if kind.named:
            self.parameter, self.key_schema = f"{kind.noun}_name", NAME
        self.old_keys = set(self.table.rows)
        self.writes = []  # the endpoints that create, update and delete
        self._views, self._jobs = Counter(), count(1)

    @property
    def path(self):
        return f"{self.link.prefix}/{self.plural}"

    @property
    def item(self):
        return f"{self.path}/{{{self.parameter}}}"

    def add(self, endpoint, handler, summary, body=None, status=200, like=None, **more):
        keys = {self.parameter: self.key_schema} | self.link.keys
        like = like if self.kind.schemas else None
        self.server.add(endpoint, handler, summary, body, status, keys, like, **more)

    def mount(self):
        kind, noun = self.kind, self.kind.noun
        sample = next(iter(self.table.rows.values()))
        one = self._one(sample)
        if kind.list:
            size, start = _PAGING.get(kind.paging, ("", ""))
            paging = [
                query(size, {**NUMBER, "minimum": 1, "maximum": 100, "default": kind.page_size}),
                query(start, TEXT if kind.paging == "cursor" else NUMBER),
            ]
            like, more = self._page([sample], 1, "1"), {"parameters": paging if size else []}
            self.add(f"GET {self.path}", self._list, f"List {self.plural}", like=like, **more)
        if kind.create:
            endpoint = f"PUT {self.item}" if kind.keys == "name by PUT" else f"POST {self.path}"
            like = one if kind.answer == "row" else None
            self.add(endpoint, self._create, self._summary(), self._body(), kind.status, like)
            self.writes.append(endpoint)
        if kind.read:
            self.add(f"GET {self.item}", self._read, f"Get a {noun}", like=one)
        if kind.update:
            self.writes.append(f"{kind.update} {self.item}")
            self.add(self.writes[-1], self._update, f"Update a {noun}", self._changes(), like=one)
        if kind.delete:
            self.writes.append(f"DELETE {self.item}")
            self.add(self.writes[-1], self._delete, f"Delete a {noun}", status=204)

    def visible(self, call):
        """The rows under the parent that the path names, or all."""
        scope = self.link.scope(call).items()
        return [row for row in self.table.rows.values() if scope <= row.items()]

    def find(self, call, given=None):
        row = self.table.find(call.path[self.parameter] if given is None else given)
        if row is None or not self.link.scope(call).items() <= row.items():
            raise Refusal(404, f"{self.kind.noun} not found")
        return row

    def remove(self, row):
        self.dependants.before_target_goes(row)
        self.link.before_row_goes(row)
        self.table.rows.pop(self.table.key_of(row), None)

    def _summary(self):
        noun, upsert = self.kind.noun, self.kind.upsert
        if self.kind.keys == "name by PUT":
            return f"Create or replace a {noun}"
        if upsert and self.kind.candid:
            verb = "return" if upsert == "get-or-create" else "update"
            return f"Create a {noun}, or {verb} the one with this {_UPSERT_FIELDS[upsert]}"
        return f"Create a {noun}"

    def _body(self):
        kind = self.kind
        name = NAME if kind.named else {**TEXT, "maxLength": 80, "example": NAMES[0]}
        required, known = ["name"], {"name": name, "text": {**TEXT, "maxLength": 200}}
        if kind.keys == "name by PUT":
            required = ["text"]
            del known["name"]
        if kind.upsert == "enum":
            required.append("event")
            known["event"] = {**TEXT, "enum": list(EVENTS)}
        if kind.upsert == "optional":
            known["source"] = {**TEXT, "example": "import-0"}
        if kind.default_flag:
            required += ["is_default"] * (kind.default_flag == "required")
            known["is_default"] = FLAG
        return fields(*required, *self.link.required, **known, **self.link.fields)

    def _changes(self):
        body = self._body()
        if self.kind.named:
            del body["properties"]["name"]
        required = [key for key in body["required"] if key in body["properties"]]
        return fields(*required * (self.kind.update == "PUT"), **body["properties"])

    def _shown(self, row):
        if self.kind.moving == "views":
            return row | {"views": self._views[self.table.key_of(row)]}
        return row | {"checked_at": self.server.now()} if self.kind.moving else dict(row)

    def _one(self, row):
        return wrapped(self.kind.wrapper, self.kind.noun, self._shown(row))

    def _page(self, rows, total, cursor):
        wrapper, beside = self.kind.list_wrapper, {"total": total}
        if self.kind.paging == "cursor":
            wrapper, beside = wrapper or "items", {"next_cursor": cursor}
        return wrapped(wrapper, self.plural, [self._shown(row) for row in rows], **beside)

    def _list(self, call):
        kind = self.kind
        rows = self.visible(call)[:: -1 if kind.newest_first else 1]
        if not kind.paging:
            return 200, self._page(rows, len(rows), None)
        size_name, start_name = _PAGING[kind.paging]
        try:
            size = min(max(int(call.query.get(size_name, kind.page_size)), 1), 100)
            start = max(int(call.query.get(start_name, "0").removeprefix("c")), 0)
        except ValueError:
            raise Refusal(400, f"{size_name} or {start_name} is not valid") from None
        start = max(start - 1, 0) * size if kind.paging == "page" else start
        cursor = f"c{start + size}" if start + size < len(rows) else None
        return 200, self._page(rows[start : start + size], len(rows), cursor)

    def _read(self, call):
        row = self.find(call)
        self._views[self.table.key_of(row)] += 1
        return 200, self._one(row)

    def _create(self, call, body):
        values = self.link.resolved(call, body)
        if self.kind.keys == "name by PUT":
            values["name"] = checked(NAME, call.path[self.parameter], self.parameter)
        row = self._same_as(call, values)
        if row is None:
            row = self.table.insert({"text": "", "state": "open"} | values)
            self._store(row, values)
        elif self.kind.upsert != "get-or-create":
            self._store(row, values)
        return self._created(call, row)

    def _same_as(self, call, values):
        """The row that this create stands for, if there is one already."""
        if self.kind.named:
            row = self.table.find(values["name"])
            replaces = self.kind.upsert or self.kind.keys == "name by PUT"
            if row and not (replaces and row in self.visible(call)):
                raise Refusal(409, "name is already taken")
            return row
        field = _UPSERT_FIELDS.get(self.kind.upsert)
        rows = self.table.rows.values() if field in values else ()
        return next((row for row in rows if row.get(field) == values[field]), None)

    def _created(self, call, row):
        kind, field = self.kind, self.table.key_field
        if kind.answer == "location":
            path = self.item.format_map(call.path | {self.parameter: row[field]})
            return kind.status, "", {"location": quote(path)}
        answers = {
            "row": lambda: self._one(row),
            "key": lambda: wrapped(kind.wrapper, kind.noun, {field: row[field]}),
            "empty": lambda: "",
            "code": lambda: {"code": 200, "message": "ok"},
            "echo": lambda: wrapped(kind.wrapper, kind.noun, call.body),
            "job": lambda: {"id": next(self._jobs), "type": "indexing", "status": "queued"},
            "parent": lambda: dict(self.link.targets(row)[0]),
        }
        return kind.status, answers[kind.answer]()

    def _update(self, call, body):
        row = self.find(call)
        self._store(row, self.link.resolved(call, body))
        return 200, self._one(row)

    def _store(self, row, values):
        if values.get("is_default"):
            for other in self.table.rows.values():
                other["is_default"] = False
        row.update(values)
        self.link.after_write(row)

    def _delete(self, call):
        self.remove(self.find(call))
        return 204, ""
