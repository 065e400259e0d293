"""A proxy that turns on a correct API: from some request on, it spoils a share of them."""

import random
from contextlib import contextmanager

import httpx

from .raw_server import raw_server, response

PAGE = b"<!doctype html><h1>Down for maintenance</h1>"
ANSWERS = {
    "throttle": response(429, {"detail": "slow down"}, Retry_After=0),
    "redirect": response(302, b"", Location="/sso/start?ticket=1", Content_Type=None),
    "refuse": response(403, {"detail": "no"}),
    "page": response(200, PAGE, Content_Type="text/html"),
}
FAULTS = (*ANSWERS, "drop")


@contextmanager
def faulty_proxy(app, fault, moment, share, seed=1):
    """Yields the URL. `moment` counts requests, and the document is always served."""
    rng, transport, passed = random.Random(seed), httpx.ASGITransport(app), 0

    async def handler(seen):
        nonlocal passed
        if seen.target != "/openapi.json":
            passed += 1
            if passed > moment and rng.random() < share:
                return ANSWERS.get(fault) or seen.reset()
        headers = [(name, value.encode("latin-1")) for name, value in seen.headers.items()]
        url = httpx.URL("http://api.example", raw_path=seen.target.encode())
        request = httpx.Request(seen.method, url, headers=headers, content=seen.body)
        answer = await transport.handle_async_request(request)
        content_type = answer.headers.get("content-type")
        return response(answer.status_code, await answer.aread(), Content_Type=content_type)

    with raw_server(handler) as server:
        yield server.url
