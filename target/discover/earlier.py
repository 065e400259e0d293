"""The document of a run that has ended, for `replay` and `cleanup`. Both can do without one."""

import contextlib
from dataclasses import replace
from pathlib import Path

from ...core.errors import DocumentError
from ...core.operation import Api
from ...core.options import Options
from ...fuzzer.spec.files import origin_of
from . import find_api
from .address import parse_address


async def earlier_document(options: Options, spec: str | None) -> Api:
    """The one that the user names, or else that run's `spec`, or else the one at the URL.

    A stored file does not get to send requests to another origin, so such a `spec` is passed over.
    """
    if options.spec:
        return (await find_api(options)).api
    if not spec or Path(spec).is_file() or origin_of(spec) == parse_address(options.url).origin:
        with contextlib.suppress(DocumentError):
            return (await find_api(replace(options, spec=spec))).api
    return Api("", "", ())
