"""A sending process. It reads pickled orders on standard input, and answers on standard output.

When its input closes, because the parent has died, it stops the load and cleans up.
"""

import asyncio
import contextlib
import gc
import os
import pickle
import signal
import sys
import threading
from importlib.util import find_spec
from typing import IO, Any

import anyio

from ...core.errors import RubricError
from ..load.protocol import FromShard, Signal
from ..load.shard import Shard
from .links import Outbox, read_all


def main() -> None:
    orders = os.fdopen(os.dup(0), "rb")
    outbox = Outbox(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # what a user's rule prints must not land among the messages
    try:
        plan = pickle.load(orders)
    except EOFError:
        return

    def tell(message: FromShard) -> None:
        if message is Signal.READY:
            gc.freeze()  # or a full collection would walk the whole plan, mid-run
        outbox.put(message)

    shard = Shard(plan, tell)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: shard.halt("a worker was told to stop"))
    threading.Thread(target=_listen, args=(orders, shard), daemon=True).start()
    with contextlib.closing(outbox):
        try:
            anyio.run(_run, shard, backend_options={"use_uvloop": bool(find_spec("uvloop"))})
        except RubricError as error:
            outbox.put(error)


def _listen(orders: IO[bytes], shard: Shard) -> None:
    for order in read_all(orders):
        shard.obey(order)
    shard.halt("a worker lost touch with the run")


async def _run(shard: Shard) -> None:
    def on_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """A fault in a callback would otherwise pass for the server dropping a connection."""
        error = context.get("exception")
        if error and not isinstance(error, OSError):
            loop.default_exception_handler(context)
            shard.halt(f"Rubric itself failed with {type(error).__name__}")

    asyncio.get_running_loop().set_exception_handler(on_error)
    await shard.run()


if __name__ == "__main__":
    main()
    sys.stderr.flush()
    os._exit(0)  # a normal exit would wait for the thread that reads the orders
