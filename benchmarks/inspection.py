"""How long a large document takes to read, and how that grows.

    python benchmarks/inspection.py DOCUMENT.json [--trials N]

The real commands run on the document, and on one with ten renamed copies of its paths and
components. `rubric run` gets a loopback stub that answers everything with a new ID. It is ready to
send when its first request arrives there. The peer is openapi-core, loading the same file.
"""

import argparse
import asyncio
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

COPIES = 10
RUBRIC = (sys.executable, "-m", "rubric")
PEER = "import sys, openapi_core; openapi_core.OpenAPI.from_file_path(sys.argv[1])"


@dataclass(frozen=True)
class Cost:
    started: float
    seconds: float
    cpu_seconds: float
    megabytes: float  # of its largest process


class Stub:
    def __init__(self) -> None:
        self.arrivals: list[float] = []
        self._ids = itertools.count(1000)
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self._talk, "127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                self.arrivals.append(time.monotonic())
                length = re.search(rb"(?im)^content-length: *(\d+)", head)
                await reader.readexactly(int(length[1]) if length else 0)
                body = b"" if head.startswith(b"HEAD") else b'{"id":"%d"}' % next(self._ids)
                start = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n"
                writer.write(b"%scontent-length: %d\r\n\r\n%s" % (start, len(body), body))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


def multiply(source: Path, result: Path) -> None:
    """No copy shares a schema with another, so that no cache makes the larger one look cheap."""
    document = json.loads(source.read_bytes())
    paths: dict[str, Any] = {}
    components: dict[str, Any] = {}
    for number in range(COPIES):
        text = re.sub(
            r'("#/components/\w+/|"operationId": ")', rf"\1c{number}_", json.dumps(document)
        )
        copy = json.loads(text)
        paths |= {f"/copy{number}{path}": item for path, item in copy["paths"].items()}
        for section, named in copy.get("components", {}).items():
            prefix = "" if section == "securitySchemes" else f"c{number}_"
            components.setdefault(section, {}).update({prefix + k: v for k, v in named.items()})
    result.write_text(json.dumps(document | {"paths": paths, "components": components}, indent=2))


def cost(command: tuple[str, ...], folder: str, codes: tuple[int, ...] = (0,)) -> Cost:
    """In a folder that is also its home, so that no settings of the user's apply."""
    env = {"HOME": folder, "PATH": os.defpath}
    started = time.monotonic()
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in codes:
        sys.exit(f"{' '.join(command)} failed")
    seconds = time.monotonic() - started
    return Cost(started, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure(path: Path, folder: str, stub: Stub) -> dict[str, float]:
    inspect = cost((*RUBRIC, "inspect", str(path)), folder)
    stub.arrivals.clear()
    run = cost((*RUBRIC, "run", stub.url, "--spec", str(path), "--seed", "1"), folder, (0, 1))
    return {
        "`inspect`, seconds": inspect.seconds,
        "`inspect`, CPU-seconds": inspect.cpu_seconds,
        "`inspect`, MB": inspect.megabytes,
        "`run`, seconds to its first request": stub.arrivals[0] - run.started,
        "`run`, seconds in all": run.seconds,
        "`run`, CPU-seconds": run.cpu_seconds,
        "`run`, MB": run.megabytes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("document", type=Path)
    parser.add_argument("--trials", type=int, default=3)
    arguments = parser.parse_args()
    small = arguments.document.resolve()
    with tempfile.TemporaryDirectory() as folder:
        large = Path(folder, "large.json")
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at this process's
            pool.submit(multiply, small, large).result()
        stub = Stub()
        trials = [
            [measure(path, folder, stub) for path in (small, large)]
            for _ in range(arguments.trials)
        ]
        peer = cost((sys.executable, "-c", PEER, str(small)), folder, (0, 1))
    print(f"| Median of {len(trials)} | As it is | {COPIES} copies | Growth |\n|---|--:|--:|--:|")
    for name in trials[0][0]:
        one, many = (median(trial[size][name] for trial in trials) for size in (0, 1))
        print(f"| {name} | {one:,.1f} | {many:,.1f} | {many / one:.1f} times |")
    share = median(trial[0]["`inspect`, seconds"] for trial in trials) / peer.seconds
    print(f"\nopenapi-core loads it in {peer.seconds:.1f} s; `inspect` takes {share:.2f} of that.")


if __name__ == "__main__":
    main()
