"""One run, inside its namespaces: start the server, seed it, and let one tool at it.

It leaves in its folder: spec.json, tool.log, server.log, Rubric's report.json, the watched paths
in before.json and after.json, and last of all run.json, with every exchange.
"""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from . import tools
from .direct import SERVER_PORT, call, must
from .install import HOME
from .isolation import CAPPED, ISOLATED, raise_loopback, unprivileged
from .servers import SERVERS, Server
from .tap import Tap

TAP_PORT = 8811
START_SECONDS = 300
OVERRUN_SECONDS = 60  # to start, clean up and report, before it is interrupted


def play(folder: Path, server: str, tool: str, seed: int, seconds: int) -> None:
    """Makes the run in new namespaces, unless the folder holds it already."""
    if (folder / "run.json").exists():
        return
    print(f"{server}, {tool}, seed {seed} ...", file=sys.stderr, flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    inside = [sys.executable, "-m", __name__, folder, server, tool, str(seed), str(seconds)]
    done = subprocess.run(
        [*ISOLATED, *inside], cwd=Path(__file__).parents[1], env=os.environ | {"ARENA_HOME": HOME}
    )
    if done.returncode:
        raise SystemExit(f"That run failed. After a repair, go on with --resume {folder.parent}")


def _start(name: str, server: Server, folder: Path) -> subprocess.Popen:
    root, data, log = HOME / name, folder / "data", folder / "server.log"
    env = {"ROOT": str(root), "PATH": f"{root}/bin:{os.defpath}", "PORT": str(SERVER_PORT)}
    data.mkdir()
    if (root / "prepared").exists():
        shutil.copytree(root / "prepared", data, symlinks=True, dirs_exist_ok=True)
    elif server.prepare:
        if unprivileged("set -e\n" + server.prepare, data, env, log).wait():
            raise SystemExit(f"{name} could not be prepared: see {log}")
        shutil.copytree(data, root / "prepared", symlinks=True)
    process = unprivileged(server.start, data, env, log)
    deadline = time.monotonic() + START_SECONDS
    while call("GET", server.spec).status not in (200, 401, 403):
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"{name} did not start: see {log}")
        time.sleep(0.2)
    return process


def _snapshot(server: Server, auth: str, file: Path) -> None:
    file.write_text(json.dumps({path: call("GET", path, auth=auth)[:2] for path in server.watch}))


async def _tapped(command: list[str], folder: Path, seconds: int) -> dict[str, Any]:
    """The exchanges that count, and the part of the server's log that was written meanwhile."""
    log, tap = folder / "server.log", Tap(SERVER_PORT)
    listener = await tap.open(TAP_PORT)
    log_start = log.stat().st_size
    limited = ["timeout", "--signal=INT", "--kill-after=10", str(seconds + OVERRUN_SECONDS)]
    # An empty home and environment, so that no setting, proxy or key of the user's acts.
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "LANG": "C.UTF-8"}
    with (folder / "tool.log").open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        tool = await asyncio.create_subprocess_exec(
            *CAPPED, *limited, *command, cwd=folder, env=env, **streams
        )
    ended = asyncio.create_task(tool.wait())
    # Time counts from the first request: a slow start loses nothing, and an overrun gains nothing.
    used = asyncio.create_task(tap.used.wait())
    await asyncio.wait([used, ended], return_when=asyncio.FIRST_COMPLETED)
    await asyncio.wait([ended], timeout=seconds)
    counted, log_end = tap.seen.copy(), log.stat().st_size
    code = await ended
    listener.close()
    if not counted:
        raise SystemExit(f"The tool got no answer in time: see {folder / 'tool.log'}")
    return {"exit": code, "log": [log_start, log_end], "wire": [*map(asdict, counted)]}


def _inside(folder: Path, name: str, tool: str, seed: int, seconds: int) -> None:
    """The server is never stopped: it ends with this process, as all in the namespace do."""
    raise_loopback()
    server = SERVERS[name]
    process = _start(name, server, folder)
    auth = server.login(folder / "data")
    for method, path, body in server.seed:
        must(method, path, body, auth)
    spec = must("GET", server.spec, auth=auth).body
    for path in [path for path in spec["paths"] if re.search(server.left_out, path)]:
        del spec["paths"][path]
    (folder / "spec.json").write_text(json.dumps(spec))
    _snapshot(server, auth, folder / "before.json")
    command = tools.command(tool, f"http://127.0.0.1:{TAP_PORT}{server.base}", auth, seed, seconds)
    run = asyncio.run(_tapped(command, folder, seconds))
    _snapshot(server, auth, folder / "after.json")
    (folder / "run.json").write_text(json.dumps(run | {"died": process.poll() is not None}))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # on Ctrl-C, `play` ends the whole namespace
    _inside(Path(sys.argv[1]), *sys.argv[2:4], *map(int, sys.argv[4:]))
