"""The login that the user's own function makes."""

import inspect
from collections.abc import Mapping
from dataclasses import replace

import anyio

from ...core.operation import Api
from ...core.options import Options
from ...hooks import User
from ...rules.hook_file import load_hooks
from .parts import Part, header_parts, variable_name


def has_hook(options: Options, kind: str) -> bool:
    file = options.transport.hooks
    return file is not None and bool(load_hooks(file).of_kind(kind))


async def hooked_parts(options: Options, api: Api, origin: str) -> list[Part]:
    """Raises HookError."""
    assert options.transport.hooks
    hooks, login = load_hooks(options.transport.hooks), options.login
    [hook], user = hooks.of_kind("login"), User(origin, login.username or "", login.password or "")
    with hooks.blaming(hook):
        headers = await anyio.to_thread.run_sync(hook.function, user, abandon_on_cancel=True)
        headers = await headers if inspect.isawaitable(headers) else headers
        if not isinstance(headers, Mapping) or not headers:
            raise TypeError('it must return headers, such as {"Authorization": "Bearer " + token}')
        if not all(isinstance(text, str) for pair in headers.items() for text in pair):
            raise TypeError("each header's name and value must be text")
    parts = [part for name, text in headers.items() for part in header_parts(name, text, api)]
    if any(part.credential for part in parts):
        return parts
    return [replace(it, credential=True, variable=variable_name(it.name)) for it in parts]
