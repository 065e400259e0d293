"""`--har`: a bounded, redacted sample of a run's traffic, as HAR 1.2."""

import json
import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from http.client import responses
from typing import Any
from urllib.parse import parse_qsl

from .. import __version__
from ..core.exchange import Exchange, Outcome, Request
from ..core.progress import Sent, Watcher
from ..core.redaction import Redactor
from ..core.samples import SampleKey
from ..core.tally import Tally
from ..storage.files import write_atomic
from .shown_request import WINDOW, shown_body, shown_headers

_MOST_ALIKE, _MOST_ENTRIES = 5, 2000
_LONGEST_BODY = 16 * 1024


class Traffic(Watcher):
    def __init__(self, path: str) -> None:
        self._path = path
        self._kept: list[tuple[Sent, float, int, int]] = []  # with its time, and its bodies' sizes
        self._seen: Counter[tuple[str, str, Outcome]] = Counter()
        self._sampled: dict[SampleKey, Sent] = {}

    def sent(self, sent: Sent) -> None:
        self._keep(sent, time.time() - (sent.exchange.done - sent.exchange.sent))

    def counted(self, tally: Tally) -> None:
        """The timed phase keeps one exchange of each kind, and only those reach here."""
        for sample in tally.samples:
            if sample.key not in self._sampled:
                sent = self._sampled[sample.key] = Sent(
                    sample.exchange, sample.endpoint, "measured"
                )
                self.sent(sent)

    def _keep(self, sent: Sent, began: float) -> None:
        exchange, kind = sent.exchange, (sent.endpoint, sent.purpose, sent.exchange.outcome)
        self._seen[kind] += 1
        most = _MOST_ALIKE if len(self._kept) < _MOST_ENTRIES // 2 else 1  # room for new kinds
        if self._seen[kind] <= most and len(self._kept) < _MOST_ENTRIES:
            request, size = exchange.hooked or exchange.request, _LONGEST_BODY + WINDOW
            short = replace(request, body=request.body and request.body[:size])
            small = replace(
                exchange, request=short, hooked=None, stream=None, body=exchange.body[:size]
            )
            sizes = len(request.body or b""), len(exchange.body)
            self._kept.append((replace(sent, exchange=small), began, *sizes))

    def write(self, origin: str, redactor: Redactor) -> None:
        for sent in self._sampled.values():
            redactor.learned.read_sample(sent.exchange, sent.endpoint)
        log = {
            "version": "1.2",
            "creator": {"name": "Rubric", "version": __version__},
            "comment": f"A sample: up to {_MOST_ALIKE} for each operation, phase and status.",
            "entries": [_entry(*kept, origin, redactor) for kept in self._kept],
        }
        write_atomic(self._path, json.dumps({"log": log}, indent=2) + "\n")


def _entry(
    sent: Sent, began: float, asked: int, answered: int, origin: str, redactor: Redactor
) -> dict[str, Any]:
    exchange = sent.exchange
    whole = max(0.0, exchange.done - exchange.sent) * 1000
    wait = min(whole, max(0.0, (exchange.first_byte or exchange.done) - exchange.sent) * 1000)
    return {
        "startedDateTime": datetime.fromtimestamp(began, UTC).isoformat(timespec="milliseconds"),
        "time": round(whole, 3),
        "request": _request(exchange.request, asked, origin, redactor),
        "response": _response(exchange, answered, redactor),
        "cache": {},
        "timings": {"send": 0, "wait": round(wait, 3), "receive": round(whole - wait, 3)},
        "comment": ": ".join(filter(None, [sent.purpose, sent.endpoint])),
    }


def _request(request: Request, size: int, origin: str, redactor: Redactor) -> dict[str, Any]:
    target = redactor.secrets(request.target)[:_LONGEST_BODY]
    headers = shown_headers(request.headers, redactor)
    described = _message(headers, size) | {
        "method": request.method,
        "url": origin + target,
        "queryString": _named(parse_qsl(target.partition("?")[2], keep_blank_values=True)),
    }
    if request.body:
        described["postData"] = _content(headers, request.body, size, redactor)
    return described


def _response(exchange: Exchange, size: int, redactor: Redactor) -> dict[str, Any]:
    headers = shown_headers(exchange.headers.items(), redactor)
    return _message(headers, size) | {
        "status": exchange.status,
        "statusText": redactor.prose(exchange.detail) or responses.get(exchange.status, ""),
        "redirectURL": dict(headers).get("location", ""),
        "content": {"size": size, **_content(headers, exchange.body, size, redactor)},
    }


def _message(headers: list[tuple[str, str]], size: int) -> dict[str, Any]:
    named = _named(headers)
    return {"httpVersion": "", "cookies": [], "headers": named, "headersSize": -1, "bodySize": size}


def _content(
    headers: list[tuple[str, str]], body: bytes, size: int, redactor: Redactor
) -> dict[str, Any]:
    media_type = next((text for name, text in headers if name.lower() == "content-type"), "")
    content = {"mimeType": media_type, "text": shown_body(body, redactor, _LONGEST_BODY)}
    return content | {"comment": "Only its start is kept."} if size > _LONGEST_BODY else content


def _named(pairs: list[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": text} for name, text in pairs]
