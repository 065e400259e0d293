"""Serve the help desk on 127.0.0.1: python benchmarks/logic/helpdesk PORT [--no-faults]."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

import database
import faults
import uvicorn
from application import create_app
from seed import seed


def main() -> None:
    parser = argparse.ArgumentParser(description="A multi-tenant help desk with billing.")
    parser.add_argument("port", type=int)
    parser.add_argument("--no-faults", action="store_true", help="serve without the planted bugs")
    args = parser.parse_args()
    faults.enabled = not args.no_faults

    # Leave by an exception on SIGTERM, so that the database directory is removed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="helpdesk-") as directory:
        database.create(Path(directory) / "helpdesk.db")
        seed()
        uvicorn.run(create_app(), host="127.0.0.1", port=args.port, log_level="warning")


if __name__ == "__main__":
    main()
