"""How many planted logic bugs a default `rubric fuzz --users` finds, and what else it reports.

Each run gets a new server, once with the faults and once without. Exits 1 if a bug is missed, or
if a finding of these kinds is no planted bug.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rubric.sample_api import USERS_FILE

HELPDESK = Path(__file__).parent / "helpdesk"
SHOP = (
    "import sys, uvicorn; from rubric.sample_api import create_app;"
    "uvicorn.run(create_app(len(sys.argv) < 3), port=int(sys.argv[1]), log_level='critical')"
)
Bug = tuple[str, str]  # its kind and its endpoint


@dataclass(frozen=True)
class Service:
    command: list[str]
    users: Path
    planted: set[Bug]


SERVICES = {
    "shop": Service(
        ["-c", SHOP],
        Path(USERS_FILE),
        {
            ("cross_user_access", "GET /addresses/{address_id}"),
            ("role_bypass", "GET /admin/customers"),
            ("mass_assignment", "PUT /gift-cards/{card_id}"),
            ("lost_write", "PATCH /addresses/{address_id}"),
            ("failed_write_applied", "PUT /gift-cards/{card_id}"),
            ("not_idempotent", "POST /gift-cards"),
            ("race", "POST /gift-cards/{card_id}/redeem"),
            ("race", "POST /products"),
            ("pagination", "GET /gift-cards"),
            ("filter_ignored", "GET /addresses"),
            ("slow_input", "GET /admin/customers"),
        },
    ),
    "helpdesk": Service(
        [str(HELPDESK)],
        HELPDESK / "users.csv",
        {
            (it["kind"], it["endpoint"])
            for it in json.loads((HELPDESK / "planted.json").read_text())
        },
    ),
}
KINDS = {kind for service in SERVICES.values() for kind, _ in service.planted}


@contextmanager
def serving(service: Service, faults: bool) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, *service.command, str(port), *([] if faults else ["--no-faults"])]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def trial(name: str, seed: int, faults: bool, flags: list[str]) -> bool:
    service = SERVICES[name]
    with serving(service, faults) as url, tempfile.TemporaryDirectory() as folder:
        command = ["rubric", "fuzz", url, "--users", str(service.users.resolve()), *flags]
        command += ["--seed", str(seed), "--provider", "none", "--output", "report.json"]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False)
        report = json.loads(Path(folder, "report.json").read_text())
    found = {(it["kind"], it["endpoint"]) for it in report["findings"] if it["kind"] in KINDS}
    planted = service.planted if faults else set()
    state = "on" if faults else "off"
    print(f"{name}, seed {seed}, faults {state}: {len(found & planted)} of {len(planted)} found")
    lines = [f"missed: {' '.join(bug)}" for bug in sorted(planted - found)]
    lines += [f"not planted: {' '.join(bug)}" for bug in sorted(found - planted)]
    lines += [f"changed: {it['what']}" for it in report["changed"]]
    for key in ("leftovers", "unchecked", "own_faults"):
        lines += [f"{key}: {it}" for it in report[key]]
    print("".join(f"  {line}\n" for line in lines), end="", flush=True)
    return found == planted


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--service", choices=SERVICES, help="only this one (default: both)")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--at-once", type=int, default=1, help="runs side by side")
    options, flags = parser.parse_known_args()  # the rest are for `rubric fuzz`
    runs = [
        (name, seed, faults, flags)
        for name in ([options.service] if options.service else SERVICES)
        for seed in range(options.first_seed, options.first_seed + options.seeds)
        for faults in (True, False)
    ]
    with ThreadPoolExecutor(options.at_once) as pool:
        results = list(pool.map(lambda run: trial(*run), runs))
    print(f"{sum(results)} of {len(results)} runs found exactly what was planted")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
