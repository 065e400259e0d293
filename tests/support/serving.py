"""Run an ASGI application on a free loopback port, in a thread of the test process."""

import asyncio
import threading
import time
from contextlib import contextmanager

import uvicorn


class PromptServer(uvicorn.Server):
    """uvicorn's own takes up to 0.2 s to stop, in sleeps, and hundreds of tests wait for that."""

    async def main_loop(self):
        ticking = asyncio.create_task(super().main_loop())
        while not self.should_exit:
            await asyncio.sleep(0.02)
        ticking.cancel()

    async def shutdown(self, sockets=None):
        for server in self.servers:
            server.close()
        await asyncio.sleep(0.005)  # lets connections that were just accepted begin
        if self.config.is_ssl or self.server_state.connections or self.server_state.tasks:
            await super().shutdown(sockets)
        else:
            await self.lifespan.shutdown()


@contextmanager
def serve(app, **settings):
    """Yield the origin, with no trailing slash. `settings` go to uvicorn, e.g. `ssl_certfile`."""
    defaults = {"log_config": None, "access_log": False, "ws": "none", "log_level": "critical"}
    settings.setdefault("port", 0)
    config = uvicorn.Config(
        app, host="127.0.0.1", timeout_graceful_shutdown=2, **defaults | settings
    )
    server = PromptServer(config)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise RuntimeError("the test server did not start")
            time.sleep(0.005)
        port = server.servers[0].sockets[0].getsockname()[1]
        yield f"{'https' if config.is_ssl else 'http'}://127.0.0.1:{port}"
    finally:
        server.should_exit = True
        thread.join(30)
