"""The arena's own requests to the server, which go past the tap and are not counted."""

import json
from http.client import HTTPConnection, HTTPException, HTTPMessage
from typing import Any, NamedTuple

SERVER_PORT = 8801  # some servers also take the next one
NO_LOGIN = "X-Arena: 1"  # so that each tool is always given a header


class Answer(NamedTuple):
    status: int  # 0 if none came
    body: Any
    headers: HTTPMessage


def call(method: str, path: str, body: object = None, auth: str = NO_LOGIN) -> Answer:
    name, value = auth.split(": ", 1)
    headers, data = {name: value, "Accept": "application/json"}, None
    if body is not None:
        headers["Content-Type"], data = "application/json", json.dumps(body)
    connection = HTTPConnection("127.0.0.1", SERVER_PORT, timeout=90)
    try:
        connection.request(method, path, data, headers)
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
    except (OSError, HTTPException) as error:
        return Answer(0, str(error), HTTPMessage())
    finally:
        connection.close()
    try:
        return Answer(response.status, json.loads(text), response.headers)
    except ValueError:
        return Answer(response.status, text, response.headers)


def must(method: str, path: str, body: object = None, auth: str = NO_LOGIN) -> Answer:
    answer = call(method, path, body, auth)
    if not 200 <= answer.status < 300:
        raise SystemExit(f"{method} {path} gave {answer.status}: {answer.body}")
    return answer
