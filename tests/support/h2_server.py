"""An HTTP/2 server on the h2 library, which holds a client to the protocol."""

import asyncio
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import DataReceived, RequestReceived, StreamEnded, StreamReset
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings


@dataclass
class Asked:
    """A request, and the means to answer it."""

    peer: "Peer"
    stream: int
    headers: dict
    body: bytearray = field(default_factory=bytearray)

    @property
    def path(self):
        return self.headers[":path"]

    def start(self, status=200, **headers):
        fields = {"content-type": "application/json"} | {
            k.replace("_", "-"): v for k, v in headers.items()
        }
        self.peer.h2.send_headers(self.stream, [(":status", str(status)), *fields.items()])

    def write(self, data, end=False, **more):
        for at in range(0, max(1, len(data)), 16_000):
            self.peer.h2.send_data(
                self.stream, data[at : at + 16_000], end and at + 16_000 >= len(data), **more
            )
        self.peer.flush()

    def answer(self, body=b"{}", status=200, **headers):
        self.start(status, content_length=str(len(body)), **headers)
        self.write(body, end=True)


class Peer(asyncio.Protocol):
    def __init__(self, server):
        self.server, self.open, self.count = server, {}, 0
        self.h2 = H2Connection(H2Configuration(client_side=False, header_encoding="latin-1"))
        own = {SettingCodes.MAX_CONCURRENT_STREAMS: server.most_streams}
        self.h2.local_settings = Settings(client=False, initial_values=own)

    def connection_made(self, transport):
        self.transport = transport
        self.server.peers.append(self)
        self.h2.initiate_connection()
        self.flush()

    def flush(self):
        if not self.transport.is_closing():
            self.transport.write(self.h2.data_to_send())

    def data_received(self, data):
        try:
            events = self.h2.receive_data(data)
        except ProtocolError as error:
            self.server.errors.append(error)
            events = []
        for event in events:
            if isinstance(event, RequestReceived):
                self.open[event.stream_id] = Asked(self, event.stream_id, dict(event.headers))
                self.server.most_at_once = max(
                    self.server.most_at_once, self.h2.open_inbound_streams
                )
            elif isinstance(event, DataReceived):
                self.open[event.stream_id].body += event.data
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, StreamEnded):
                self.count += 1
                self.server.tasks.append(
                    asyncio.ensure_future(self._serve(self.open.pop(event.stream_id)))
                )
            elif isinstance(event, StreamReset):
                self.server.resets += 1
        self.flush()

    async def _serve(self, asked):
        with suppress(ProtocolError):  # the client has given the stream up
            await self.server.handler(asked)
            self.flush()


@dataclass
class H2Server:
    handler: object
    most_streams: int
    url: str = ""
    most_at_once: int = 0  # on one connection
    resets: int = 0
    peers: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    tasks: list = field(default_factory=list)


@contextmanager
def h2_server(handler, tls=None, most_streams=100):
    server, loop = H2Server(handler, most_streams), asyncio.new_event_loop()
    listener = loop.run_until_complete(
        loop.create_server(lambda: Peer(server), "127.0.0.1", 0, ssl=tls)
    )
    server.url = f"http{'s' if tls else ''}://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def stop():
        listener.close()
        for peer in server.peers:
            peer.transport.abort()
        for task in server.tasks:
            task.cancel()
        await asyncio.gather(*server.tasks, asyncio.sleep(0.01), return_exceptions=True)

    try:
        yield server
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
