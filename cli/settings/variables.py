"""Settings from the environment and from `.env`."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv.main import resolve_variables
from dotenv.parser import parse_stream

from ...core.errors import UsageError
from .layer import Layer, read_text

DOTENV = Path(".env")
VARIABLES = {
    "LLM_PROVIDER": "provider",
    **{f"LLM_{name.upper()}": f"llm_{name}" for name in ("token_budget", "timeout", "cache_dir")},
    **{
        f"{provider}_{name}".upper(): f"{provider}_{name}"
        for provider in ("groq", "openai", "anthropic")
        for name in ("api_key", "model", "base_url")
    },
    "RUBRIC_AUTH_TOKEN": "token",
    "RUBRIC_AUTH_KEY": "api_key",
    "RUBRIC_USERNAME": "username",
    "RUBRIC_PASSWORD": "password",
    "RUBRIC_CLIENT_ID": "client_id",
    "RUBRIC_CLIENT_SECRET": "client_secret",
    "RUBRIC_REGISTRY": "registry",
    "RUBRIC_API_KEY": "registry_key",  # for the pack registry, never for the target
    "RUBRIC_PROXY": "proxy",
    "RUBRIC_ALLOW_RESET": "reset_target",
}
_VARIABLE_OF = {key: variable for variable, key in VARIABLES.items()}
_OURS = re.compile(rf"\b({'|'.join(VARIABLES)}|RUBRIC_\w+)\b", re.IGNORECASE)


def environment() -> dict[str, str]:
    """Every variable that is not blank, from the environment or else from `.env`."""
    return _filled(_read_dotenv()[0]) | _filled(os.environ)


def variable_layers() -> list[Layer]:
    values, lines = _read_dotenv()
    return [_layer(os.environ, None), _layer(values, lines)]


def _layer(variables: Mapping[str, str], lines: Mapping[str, int] | None) -> Layer:
    values = {
        VARIABLES[name]: value if name == "RUBRIC_PASSWORD" else value.strip()
        for name, value in _filled(variables).items()
        if name in VARIABLES
    }
    return Layer(
        values,
        lambda spot: f"{DOTENV}, line {lines[_VARIABLE_OF[str(spot[0])]]}" if lines else "",
        lambda spot: _VARIABLE_OF[str(spot[0])],
    )


def _filled(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if value.strip()}


def _read_dotenv() -> tuple[dict[str, str], dict[str, int]]:
    """Values and their lines. Other programs share the file, so only Rubric's lines must parse."""
    pairs, lines = [], {}
    for binding in parse_stream(io.StringIO(read_text(DOTENV))):
        text = binding.original.string
        line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if binding.key and binding.value is not None:
            name = binding.key.upper() if binding.key.upper() in VARIABLES else binding.key
            pairs.append((name, binding.value))
            lines[name] = line
        elif (binding.error or binding.key) and (ours := _OURS.search(text)):
            raise UsageError(
                f"Cannot read {ours[0]} ({DOTENV}, line {line}).",
                "Write it as NAME=value, and close any quotes.",
            )
    resolved = resolve_variables(pairs, override=False)
    return {name: value or "" for name, value in resolved.items()}, lines
