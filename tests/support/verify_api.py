"""`rubric serve` as it is typed, but always listening on loopback, whatever `--host` says."""

from contextlib import contextmanager

import httpx
import pytest

from rubric.server import app as server_app
from rubric.server.verify.document import REFUND_EXAMPLE
from support.packs import ok
from support.serving import serve

REFUND = REFUND_EXAMPLE


def new_key(name, *scope):
    return ok("keys", "create", name, *scope).strip()


@contextmanager
def serving(*flags):
    apps, listen = [], server_app.listen

    def take(app, socket, tls):
        socket.close()
        apps.append(app)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server_app, "listen", lambda host, port: listen("127.0.0.1", 0))
        patch.setattr(server_app, "serve_forever", take)
        ok("serve", *flags)
    with serve(apps[0]) as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        yield client


def call(client, key, body=REFUND, **request):
    headers = {"X-API-Key": key} if key else {}
    return client.post("/v1/verify", headers=headers, **request or {"json": body})
