"""What keeps a fuzzed server from the network, from root's files and from all the memory."""

import grp
import os
import pwd
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

# With a process namespace, nothing outlives the run, however that ends.
ISOLATED = ("unshare", "--net", "--ipc", "--pid", "--mount-proc", "--fork", "--kill-child")
MOST_BYTES = 3_000_000_000  # of a process, and of a file: a fuzzed number may ask for any amount
CAPPED = ("prlimit", f"--data={MOST_BYTES}", f"--fsize={MOST_BYTES}")
USER = "nobody"


def check_machine(programs: Iterable[str]) -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise SystemExit(
            "This benchmark needs root on Linux, to give each server a network of its own and to"
            " run it as `nobody`. Run it with sudo."
        )
    needed = {"unshare", "prlimit", "ip", "timeout", *programs}
    if missing := sorted(program for program in needed if not shutil.which(program)):
        raise SystemExit(f"Not on PATH: {', '.join(missing)}. See docs/benchmarks.md.")
    tried = subprocess.run([*ISOLATED, "true"], capture_output=True, text=True)
    if tried.returncode:
        raise SystemExit(
            f"Root may not make namespaces here ({tried.stderr.strip()})."
            " A container needs CAP_SYS_ADMIN and CAP_NET_ADMIN."
        )


def raise_loopback() -> None:
    if os.getpid() != 1:  # as the first process in its namespace is
        raise SystemExit("This runs only in namespaces of its own: use benchmarks/reach.py.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def unprivileged(script: str, data: Path, env: dict[str, str], log: Path) -> subprocess.Popen:
    """Starts a shell script that owns `data`, and inherits nothing of our environment."""
    group = grp.getgrgid(pwd.getpwnam(USER).pw_gid).gr_name
    subprocess.run(["chown", "-R", USER, data], check=True)
    with log.open("w") as output:
        return subprocess.Popen(
            [*CAPPED, "sh", "-c", script],
            cwd=data,
            env={"HOME": str(data), "USER": USER, "LANG": "C.UTF-8", "DO_NOT_TRACK": "1", **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            user=USER,
            group=group,
            extra_groups=[],
        )
