"""Debian's docker-registry on a free loopback port, behind a password."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

USER, PASSWORD = "publisher", "a test:password"
_HTPASSWD = (
    "publisher:$2b$04$EoytwSi7awtlztPZYXJY2uehNDY1iTWPLVFpfr0Q.qmDQ0vGqC2Ze\n"  # bcrypt, cost 4
)


@dataclass
class Registry:
    host: str
    storage: Path

    def blob(self, digest):
        """The file in which the registry keeps a blob or a manifest."""
        name = digest.removeprefix("sha256:")
        return self.storage / "docker/registry/v2/blobs/sha256" / name[:2] / name / "data"


@contextmanager
def registry(folder, *, auth=None, tls=None):
    program = shutil.which("docker-registry")
    if not program:
        pytest.skip("docker-registry is not installed")
    (folder / "htpasswd").write_text(_HTPASSWD)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
        "http": {"addr": f"127.0.0.1:{port}", **({"tls": tls} if tls else {})},
        "auth": auth or {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}},
    }
    (folder / "config.yml").write_text(json.dumps(config))
    log = folder / "log"
    command = [program, "serve", folder / "config.yml"]
    with log.open("w") as sink, subprocess.Popen(command, stdout=sink, stderr=sink) as process:
        try:
            while "listening on" not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.02)
            yield Registry(f"127.0.0.1:{port}", folder / "storage")
        finally:
            process.kill()
