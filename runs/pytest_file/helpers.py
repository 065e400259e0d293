"""What the written tests call. Each file gets the text of those that it uses.

So this imports nothing but httpx and the standard library, and each name stands alone.
"""

import base64
import html
import json
import os
import re
import secrets
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any
from unittest import SkipTest
from urllib.parse import quote, unquote, urlsplit

import httpx

URL = ""
TIMEOUT = 10.0
LOGINS: dict[str, Any] = {}
HAD_HOOKS = False
AUTH: httpx.Auth | None = None


class CannotTell(Exception):
    """The request did not get far enough to show whether the fault is there."""


@dataclass
class Call:
    method: str
    target: str
    headers: dict[str, str] = field(default_factory=dict)
    json: Any = None
    content: bytes | None = None
    user: str | None = ""  # of LOGINS; None has no login
    undo: Callable[[httpx.Response], "Call"] | None = None  # the DELETE of the row that it makes
    created: tuple[int, ...] = (201,)  # the statuses which say that it made one
    is_odd: bool = False  # so a 200 may be for a row that was there
    listed_by: str = ""  # the field by which its list would give the key of such a row
    readers: tuple[str, ...] = ()  # of a DELETE: it goes as the one who reads this test's value
    renewed: Callable[[httpx.Response], "Call"] | None = None  # a DELETE, from a read of its row


class Api:
    """Sends requests, and at its end deletes the rows that they made."""

    def __init__(self) -> None:
        self._http = httpx.Client(timeout=TIMEOUT, trust_env=False)
        self._logins: dict[str | None, list[tuple[str, str, str]]] = {None: []}
        self._marks: list[str] = []
        self._deletes: list[Call] = []
        self._unsure: list[tuple[Call, int]] = []

    def __enter__(self) -> "Api":
        if HAD_HOOKS and AUTH is None:
            self._http.close()
            raise CannotTell("the run had hooks: set AUTH, at the top of this file")
        return self

    def __exit__(self, *error: object) -> None:
        left = []
        with closing(self._http):
            for call, status in self._unsure:
                found = self._listed_deletes(call)
                self._deletes += found
                if not found and not 300 <= status < 500:
                    left.append(f"if {call.target} stored a row, it is left")
            while self._deletes:
                call = self._deletes.pop()
                if not self._delete(call):
                    left.append(f"{call.target} could not be deleted")
        if left and any(error):  # a warning that is raised would hide the failure
            print(*left, sep="\n")
        elif left:
            warnings.warn("; ".join(left), stacklevel=2)

    def unique(self, before: str = "", after: str = "", letters: str = "", size: int = 10) -> str:
        """A text that no other row holds."""
        letters = letters or "abcdefghijkmnpqr"
        mark = "".join(secrets.choice(letters) for _ in range(size))
        self._remember(mark, len(set(letters.lower())) ** size)
        return before + mark + after

    def unique_number(self, low: int, span: int) -> int:
        number = low + secrets.randbelow(span)
        self._remember(str(number), span)
        return number

    def _remember(self, value: str, choices: int) -> None:
        if choices >= 10**9:  # a shorter one may stand in an old row, and so proves nothing
            self._marks.append(value)

    def marks_in(self, text: str) -> set[str]:
        def pattern(mark: str) -> str:
            return f"(?<![0-9]){mark}(?![0-9])" if mark.isdecimal() else re.escape(mark)

        return {mark for mark in self._marks if re.search(pattern(mark), text, re.IGNORECASE)}

    def send(self, call: Call) -> httpx.Response:
        """An answer that never came has the status 0."""
        request = self._request(call)
        try:
            answer = self._http.send(request, auth=None if call.user is None else AUTH)
        except httpx.LocalProtocolError as error:
            raise SkipTest(f"httpx will not send this request: {error}") from None
        except httpx.ConnectError as error:
            raise CannotTell(f"{URL}: {error}") from None
        except httpx.TransportError as error:
            answer = httpx.Response(0, text=repr(error), request=request)
        self._note(call, answer)
        return answer

    def before(self, call: Call, *, may_be_refused: bool = False) -> httpx.Response:
        """Sends a request that must work, for the test to go on."""
        answer = self.send(call)
        is_refused = may_be_refused and answer.status_code in (400, 409, 413, 415, 422)
        is_old = call.undo and answer.status_code not in call.created
        if not is_refused and (is_old or not 200 <= answer.status_code < 400):
            raise CannotTell(told(answer))
        return answer

    def judged(self, call: Call, *, denial: bool = False, is_there: bool = False) -> httpx.Response:
        """Sends the finding's request. With `denial`, a refused login is an answer too."""
        answer = self.send(call)
        status = answer.status_code
        is_denied = status == 403 or (status == 401 and call.user is None)
        if status in (401, 403, 405, 407, 408, 429, 501) and not (denial and is_denied):
            raise CannotTell(told(answer))
        if status == 404 and (is_there or not self._has_route(call)):
            raise CannotTell(told(answer))
        if (
            0 < status < 500
            and status != 404
            and not denial
            and self._is_alike_anywhere(call, answer)
        ):
            raise CannotTell(f"{told(answer)}, as a route that does not exist does")
        return answer

    def at_once(self, calls: list[Call]) -> list[httpx.Response]:
        gate = threading.Barrier(len(calls))
        self._request(calls[0])  # logs in

        def send(call: Call) -> httpx.Response:
            gate.wait()
            return self.send(call)

        with ThreadPoolExecutor(len(calls)) as pool:
            return list(pool.map(send, calls))

    def key_in_list(self, create: Call, name: str) -> Any:
        """The key of the row that a create has made, where only its list shows that."""
        keys = self._listed_keys(create, name)
        if len(keys) != 1:
            raise CannotTell(f"no list shows the row of {create.method} {create.target}")
        return keys[0]

    def _request(self, call: Call) -> httpx.Request:
        if call.user not in self._logins:
            self._logins[call.user] = credentials(self._http, str(call.user))
        headers, target, cookies = httpx.Headers(encoding="latin-1"), call.target, []
        headers.update(httpx.Headers(call.headers, encoding="latin-1"))
        for location, name, value in self._logins[call.user]:
            if location == "query":
                target += f"{'&' if '?' in target else '?'}{quote(name)}={quote(value, safe='')}"
            elif location == "cookie":
                cookies.append(f"{name}={value}")
            else:
                headers[name] = value
        if cookies:
            headers["Cookie"] = "; ".join([*headers.get_list("Cookie"), *cookies])
        body = call.content
        if call.json is not None:
            body = json.dumps(call.json, separators=(",", ":")).encode()
            headers.setdefault("Content-Type", "application/json")
        origin = "://".join(urlsplit(URL)[:2])
        request = httpx.Request(call.method, origin + target, headers=headers, content=body)
        if AUTH is None:  # httpx would tidy up an odd path
            request.extensions["target"] = target.encode("latin-1")
        return request

    def _note(self, call: Call, answer: httpx.Response) -> None:
        if call.method == "DELETE" and answer.is_success:  # its key may now be another row's
            self._deletes = [it for it in self._deletes if it.target != call.target]
        is_proved = not call.is_odd or answer.status_code == 201 or self.marks_in(answer.text)
        if call.undo and answer.status_code in call.created and is_proved:
            with suppress(LookupError, TypeError, ValueError, CannotTell):  # it gave no key
                delete = call.undo(answer)
                if all(it.target != delete.target for it in self._deletes):
                    self._deletes.append(delete)
                return
        if call.listed_by:
            self._unsure.append((call, answer.status_code))

    def _listed_keys(self, create: Call, name: str) -> list[Any]:
        marks = self.marks_in(repr((create.json, create.content)))
        for page in self._pages(create.target.partition("?")[0], create.user) if marks else ():
            if ours := [row for row in page if marks & self.marks_in(json.dumps(row))]:
                return [key for row in ours for at, key in row.items() if plain(at) == plain(name)]
        return []

    def _pages(self, path: str, user: str | None) -> Iterator[list[Any]]:
        """By the links that a list gives, or else by the usual parameters."""
        first = self.send(Call("GET", path, user=user))
        yield rows(first)
        for way in ("link", "cursor", "page", "offset", "skip") if rows(first) else ():
            answer, seen = first, rows(first)
            for number in range(2, 100):
                if not (query := next_page(way, answer, number, len(seen))):
                    break
                answer = self.send(Call("GET", f"{path}?{query}", user=user))
                if not (new := [row for row in rows(answer) if row not in seen]):
                    break
                seen += new
                yield new

    def _listed_deletes(self, create: Call) -> list[Call]:
        path, user = create.target.partition("?")[0].rstrip("/"), str(create.user)
        keys = self._listed_keys(create, create.listed_by)
        return [Call("DELETE", f"{path}/{in_url(key)}", readers=(user,)) for key in keys]

    def _delete(self, call: Call) -> bool:
        read = Call("GET", call.target.partition("?")[0], user=call.user)
        if call.renewed:
            call = replace(call.renewed(self.send(read)), readers=call.readers)
        for user in call.readers:
            if self.marks_in(self.send(replace(read, user=user)).text):
                return self.send(replace(call, user=user)).is_success
        if call.readers:
            return self.send(replace(read, user=call.readers[0])).status_code == 404
        return self.send(call).status_code in (*range(200, 300), 404, 410)

    def _is_alike_anywhere(self, call: Call, answer: httpx.Response) -> bool:
        """Whether something in front of the API gave the answer, such as a sign-in page."""
        nowhere = call.target.partition("?")[0].rstrip("/") + "/no/such/route"
        other = self.send(Call("GET", nowhere, user=call.user))
        seen = [
            (it.status_code, urlsplit(it.headers.get("location", "")).path or it.text)
            for it in (answer, other)
        ]
        is_page = answer.is_redirect or "html" in answer.headers.get("content-type", "")
        # A path that is malformed on purpose is refused with any ending.
        return seen[0] == seen[1] and (is_page or call.method != "GET")

    def _has_route(self, call: Call) -> bool:
        """Whether a 404 is for a missing row, and not for a wrong URL."""
        path = call.target.partition("?")[0] + "/"
        while not self._deletes and (path := path.rpartition("/")[0]):
            if self.send(Call("GET", path, user=call.user)).status_code != 404:
                return True
        return bool(self._deletes)


def credentials(http: httpx.Client, user: str) -> list[tuple[str, str, str]]:
    """The place, name and value of all that makes a request this user's."""
    login, end = LOGINS.get(user, {}), f" {user}".upper().rstrip().replace(" ", "_")
    if user and not login:
        raise CannotTell(f"LOGINS does not say how {user} logs in")
    given, request, parts = {}, login.get("request"), login.get("parts", [])
    if request and not any(name + end in os.environ for name in request["gives"]):
        fields = json.loads(json.dumps(request["fields"]))
        for name in ("username", "password"):
            *way, last = request[f"{name}_at"]
            dig(fields, *way)[last] = variable(f"RUBRIC_{name.upper()}{end}")
        url = "://".join(urlsplit(URL)[:2]) + request["target"]
        body: dict[str, Any] = {"data" if request.get("is_form") else "json": fields}
        answer = http.send(httpx.Request("POST", url, **body), auth=AUTH)
        if answer.is_error:
            raise CannotTell(f"the login gave {answer.status_code}")
        token = request.get("token_at") and dig(answer.json(), *request["token_at"])
        for part in (it for it in parts if it.get("variable") in request["gives"]):
            given[part["variable"]] = answer.cookies.get(part["name"]) or token
    if login.get("is_basic"):
        pair = f"{variable('RUBRIC_USERNAME' + end)}:{variable('RUBRIC_PASSWORD' + end)}"
        given["RUBRIC_AUTH_TOKEN"] = base64.b64encode(pair.encode()).decode()
    found = []
    for part in parts:
        secret = part.get("variable", "")
        value = secret and (given.get(secret) or variable(secret + end))
        found.append((part["location"], part["name"], part["text"] + value))
    return found


def variable(name: str) -> str:
    if name not in os.environ:
        raise CannotTell(f"set {name}")
    return os.environ[name]


def needs_consent(why: str) -> None:
    if os.environ.get("ALLOW_DESTRUCTIVE") != "1":
        raise SkipTest(f"{why}: set ALLOW_DESTRUCTIVE=1 to send it")


def told(answer: httpx.Response) -> str:
    request = answer.request
    return f"{request.method} {request.url.path} gave {answer.status_code}: {answer.text[:200]!r}"


def dig(value: Any, *keys: str | int) -> Any:
    for key in keys:
        value = value[key]
    return value


def key(value: Any) -> Any:
    """In a path, an empty or dotted key would name its parent."""
    if type(value) not in (int, str) or value in ("", ".", ".."):
        raise CannotTell(f"{value!r} is no key")
    return value


def last_segment(location: str) -> str:
    return unquote(urlsplit(location).path.rstrip("/").rpartition("/")[2])


def in_url(value: Any, safe: str = "") -> str:
    is_climbing = {"", ".", ".."} & set(str(value).split("/"))
    return quote(str(value), safe="" if is_climbing else safe)


def in_xml(value: Any) -> str:
    return html.escape(str(value))


def plain(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())


def body_of(answer: httpx.Response) -> Any:
    try:
        return answer.json()
    except ValueError:
        return None


def inside(value: Any) -> Iterator[Any]:
    """The value and all that it holds, the outermost first."""
    level = [value]
    while level:
        yield from level
        holders = (
            it.values() if isinstance(it, dict) else it for it in level if type(it) in (dict, list)
        )
        level = [part for parts in holders for part in parts]


def rows(answer: httpx.Response) -> list[Any]:
    lists = (it for it in inside(body_of(answer)) if isinstance(it, list))
    return next((it for it in lists if it and all(isinstance(row, dict) for row in it)), [])


def next_page(way: str, answer: httpx.Response, number: int, seen: int) -> str:
    """Its query, or nothing."""
    if way not in ("link", "cursor"):
        return f"{way}={number if way == 'page' else seen}"
    holders = (it for it in inside(body_of(answer)) if isinstance(it, dict))
    named = (text for it in holders for at, text in it.items() if plain(at).startswith("next"))
    given = answer.links.get("next", {}).get("url") or next(filter(None, named), "")
    if way == "link":
        return str(given).partition("?")[2]
    return f"cursor={quote(str(given), safe='')}" if given else ""


def keys_of(answer: httpx.Response) -> list[str]:
    """Of each row in a list."""
    if not answer.is_success:
        raise CannotTell(told(answer))
    return [
        str(row.get("id") or row.get("uuid") or next(iter(row.values()))) for row in rows(answer)
    ]


def read(answer: httpx.Response, name: str, row: Any = None) -> list[Any]:
    """The values under a field's name. In a list, those of the row with this key."""
    if answer.status_code in (404, 410):
        return []
    if not answer.is_success:
        raise CannotTell(told(answer))
    listed = [it for it in rows(answer) if str(row) in map(str, it.values())]
    holders = (it for it in inside(listed or body_of(answer)) if isinstance(it, dict))
    return [value for holder in holders for at, value in holder.items() if at == name]


def signs_of_life(answer: httpx.Response, row: Any) -> object:
    """All that a DELETE would change in a read of a row, or in its list."""
    if answer.status_code in (404, 410):
        return None
    names = {at for it in inside(body_of(answer)) if isinstance(it, dict) for at in it}
    marks = sorted(at for at in names if re.search("(?i)delet|archiv|remov|activ|stat", at))
    is_listed = any(str(row) in map(str, it.values()) for it in rows(answer))
    return is_listed, [read(answer, name, row) for name in marks]


def within(seconds: float, holds: Callable[[], bool]) -> bool:
    """A write may show only a moment later."""
    ends = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > ends:
            return False
        time.sleep(0.25)
    return True


def spelled(value: Any) -> Any:
    """As a server may have stored it."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return str(value).strip().lower()


def values_at(value: Any, *way: str) -> list[Any]:
    """`*` stands for every item."""
    found = [value]
    for step in way:
        if step == "*":
            parts = (
                it.values() if isinstance(it, dict) else it
                for it in found
                if type(it) in (dict, list)
            )
            if not (found := [part for each in parts for part in each]):
                raise CannotTell("the answer has no row to look at")
        else:
            found = [it[step] for it in found if isinstance(it, dict) and step in it]
    return found


def fits(value: Any, schema: Any) -> bool:
    """The common keywords of JSON Schema."""
    if isinstance(schema, bool):
        return schema
    names = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}
    kind = "null" if value is None else names.get(type(value), "number")
    kinds = {
        kind,
        "number"
        if kind == "integer"
        else "integer"
        if kind == "number" and value % 1 == 0
        else kind,
    }
    fields = value if kind == "object" else {}
    known = schema.get("properties", {})
    checks: dict[str, Callable[[Any], object]] = {
        "type": lambda it: kinds & {*([it] if isinstance(it, str) else it)},
        "enum": lambda it: value in it,
        "const": lambda it: value == it,
        "required": lambda it: kind != "object" or {*it} <= {*fields},
        "properties": lambda it: all(fits(fields[at], it[at]) for at in {*it} & {*fields}),
        "additionalProperties": lambda it: all(fits(fields[at], it) for at in {*fields} - {*known}),
        "items": lambda it: kind != "array" or all(fits(item, it) for item in value),
        "pattern": lambda it: kind != "string" or re.search(it, value),
        "minLength": lambda it: kind != "string" or len(value) >= it,
        "maxLength": lambda it: kind != "string" or len(value) <= it,
        "minItems": lambda it: kind != "array" or len(value) >= it,
        "maxItems": lambda it: kind != "array" or len(value) <= it,
        "minimum": lambda it: "number" not in kinds or value >= it,
        "maximum": lambda it: "number" not in kinds or value <= it,
        "exclusiveMinimum": lambda it: "number" not in kinds or value > it,
        "exclusiveMaximum": lambda it: "number" not in kinds or value < it,
        "allOf": lambda it: all(fits(value, part) for part in it),
        "anyOf": lambda it: any(fits(value, part) for part in it),
        "oneOf": lambda it: sum(fits(value, part) for part in it) == 1,
    }
    return all(checks[keyword](asked) for keyword, asked in schema.items())
