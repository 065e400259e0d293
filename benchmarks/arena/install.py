"""Installs a server or a tool, once, into a folder of its own under ARENA_HOME."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HOME = Path(os.environ.get("ARENA_HOME") or Path(tempfile.gettempdir(), "rubric-arena")).absolute()


@dataclass(frozen=True)
class Packages:
    pip: Sequence[str] = ()
    conda: Sequence[str] = ()
    npm: Sequence[str] = ()  # by the Node that `conda` brings, with no install scripts
    debian: Sequence[str] = ()  # only unpacked, so that no system service starts


def installers(name: str, packages: Packages) -> list[str]:
    """The programs that `install` will call."""
    if _marker(name).exists():
        return []
    if packages.conda:
        return ["micromamba"]
    return ["apt-get", "dpkg"] if packages.debian else []


def install(name: str, packages: Packages) -> None:
    if _marker(name).exists():
        return
    print(f"Installing {name} in {HOME / name} ...", file=sys.stderr)
    for step in _steps(HOME / name, packages):
        if subprocess.run(step, stdout=sys.stderr).returncode:
            raise SystemExit(f"{name} could not be installed: {' '.join(map(str, step))} failed.")
    _marker(name).touch()


def _marker(name: str) -> Path:
    return HOME / name / "installed"


def _steps(root: Path, packages: Packages) -> list[list[str | Path]]:
    steps: list[list[str | Path]] = []
    if packages.pip:
        # The system's interpreter, because an unprivileged server cannot read one in root's home.
        python = shutil.which("python3", path=os.defpath)
        if python is None:
            raise SystemExit(f"{root.name} needs the system's python3, in {os.defpath}.")
        uv = HOME / "uv/bin/uv"
        if not uv.exists():
            steps.append([sys.executable, "-m", "pip", "install", "-qt", HOME / "uv", "uv"])
        steps.append([uv, "venv", "-q", "--clear", "-p", python, root])
        steps.append([uv, "pip", "install", "-q", "--compile-bytecode", "-p", root, *packages.pip])
    if packages.conda:
        create = ["micromamba", "create", "-qy", "-p", root, "-c", "conda-forge"]
        steps.append([*create, *packages.conda])
    if packages.npm:
        npm = ["env", f"PATH={root}/bin:{os.environ['PATH']}", "npm", "install", "--global"]
        flags = ["--prefix", root, "--ignore-scripts", "--no-audit", "--no-fund"]
        steps.append([*npm, *flags, *packages.npm])
    if packages.debian:
        unpack = 'mkdir -p "$0"; cd "$0"; apt-get download "$@"'
        unpack += '; for deb in *.deb; do dpkg -x "$deb" .; done'
        steps.append(["sh", "-ec", unpack, root, *packages.debian])
    return steps
