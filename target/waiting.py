"""`--wait`: for a server that is still starting."""

import ssl
import time

import anyio

from ..core.errors import DocumentError, StoppedError, TargetError
from ..core.exchange import is_down
from ..core.options import Options
from ..core.progress import Stop, Watcher
from ..core.target import Target
from ..core.text import duration
from ..engine.http.httpx import causes
from .discover.address import parse_address
from .discover.fetch import BehindLogin, Fetcher
from .discover.find import Discovered, find_api
from .login.parts import given_credentials

_PAUSE = 0.25  # seconds


async def wait_for_server(options: Options, watcher: Watcher, stop: Stop) -> None:
    """Returns when it answers and its document can be read. Raises TargetError if it never does."""
    if not (options.wait and options.url):
        return
    ends, why, has_said = time.monotonic() + options.wait, None, False
    while time.monotonic() < ends:
        with anyio.move_on_after(max(ends - time.monotonic(), _PAUSE)):
            if (why := await _why_not_up(options)) is None:
                return
        if not has_said:
            watcher.note(f"Waiting up to {duration(options.wait)} for the server")
            has_said = True
        await anyio.sleep(_PAUSE)
        if stop.requested:
            raise StoppedError("Stopped while waiting for the server.")
    if not isinstance(why, DocumentError):  # which the command meets itself, or can do without
        raise TargetError(
            f"The server was not up after {duration(options.wait)}. {why.message if why else ''}",
            "See its log, or raise --wait.",
        )


async def _why_not_up(options: Options) -> TargetError | DocumentError | None:
    address = parse_address(options.url)
    fetcher = Fetcher(Target(address.origin, options.transport, given_credentials(options)))
    try:
        if is_down(status := (await fetcher.get(address.url)).status):
            return TargetError(f"It answers {status}.")
        await find_api(options)
        # A proxy may serve the document by itself. One whose root is always down costs the wait.
        if is_down(status := (await fetcher.get(f"{address.origin}/")).status):
            return DocumentError(f"Its root answers {status}.")
    except BehindLogin:
        pass
    except (TargetError, DocumentError) as error:
        is_lasting = any(isinstance(it, ssl.SSLCertVerificationError) for it in causes(error))
        return None if is_lasting else error
    finally:
        await fetcher.aclose()
    return None


async def find_when_up(options: Options) -> Discovered:
    """For a command that only reads the document."""
    await wait_for_server(options, Watcher(), Stop())
    return await find_api(options)
