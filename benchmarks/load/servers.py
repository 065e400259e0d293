"""The two servers, on loopback: nginx, and one that answers after 10 ms."""

import asyncio
import json
import multiprocessing
import resource
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import trustme
import uvloop

HERE = Path(__file__).parent.absolute()
USER = (
    '"username":"reader1","email":"reader1@example.invalid","age":30,"active":true,'
    '"roles":["reader","writer"],"address":{"city":"Springfield","postcode":"12345"}'
)
DELAY = 0.010
BOOKS = 10_000


@dataclass
class Nginx:
    port: int
    tls_port: int
    h2_port: int
    h2c_port: int
    _asked: int = 0

    def url(self, tls: bool = False, http2: bool = False) -> str:
        if http2:
            return (
                f"https://127.0.0.1:{self.h2_port}" if tls else f"http://127.0.0.1:{self.h2c_port}"
            )
        return f"https://127.0.0.1:{self.tls_port}" if tls else f"http://127.0.0.1:{self.port}"

    def count(self) -> int:
        """The requests that it has had, but for these questions."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=10)
        try:
            connection.request("GET", "/status")
            status = connection.getresponse().read()
        finally:
            connection.close()
        self._asked += 1
        return int(status.splitlines()[2].split()[2]) - self._asked


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


@contextmanager
def nginx(folder: Path, log: str = "off") -> Iterator[Nginx]:
    server = Nginx(*free_ports(4))
    settings = (HERE / "nginx.conf").read_text()
    ports = {name.upper(): port for name, port in vars(server).items()}
    for name, value in (ports | {"USER": USER, "LOG": log}).items():
        settings = settings.replace(f"@{name}@", str(value))
    (folder / "nginx.conf").write_text(settings)
    (folder / "books").write_text(json.dumps([{"id": f"book-{n}"} for n in range(BOOKS)]))
    (folder / "team").write_text(f"[{','.join([_Delayed.BODY] * 110)}]")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    certificate = trustme.CA().issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "nginx.pid").unlink(missing_ok=True)
    with subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf"]) as process:
        try:
            while not (folder / "nginx.pid").exists():  # written once it listens
                if process.poll() is not None:
                    raise SystemExit("nginx did not start.")
                time.sleep(0.02)
            yield server
        finally:
            process.terminate()


class _Delayed(asyncio.Protocol):
    """Takes each read for one request, which holds for small GETs on loopback."""

    BODY = f'{{"id":"{"0" * 32}",{USER}}}'
    ANSWER = (
        f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(BODY)}\r\n\r\n"
        + BODY
    ).encode()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport, self.loop = transport, asyncio.get_running_loop()

    def data_received(self, data: bytes) -> None:
        self.loop.call_later(DELAY, self.answer)

    def answer(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(self.ANSWER)


@contextmanager
def delayed_server() -> Iterator[str]:
    async def serve() -> None:
        loop = asyncio.get_running_loop()
        await (await loop.create_server(_Delayed, sock=listener, backlog=1024)).serve_forever()

    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        process = multiprocessing.get_context("fork").Process(target=lambda: uvloop.run(serve()))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()
