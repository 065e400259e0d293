"""Lays flags and the other sources of settings over each other."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from ...core.case import Spot
from ...core.errors import StoreError, UsageError
from ...core.options import LlmOptions
from ...core.settings import Settings, parse_settings
from ...core.thresholds import parse_threshold
from ...runs.configure import build_llm_options
from ...runs.configure_load import Where
from ...storage.files import state_dir
from ..console import ask_secret, confirm, interactive
from ..flags import flag_name
from ..recipients import announce_llm
from .sources import (
    Layer,
    environment,
    project_layers,
    save_user_setting,
    user_file,
    user_layers,
    variable_layers,
)

# Ways to say one thing. A source that takes one way silences the others in the sources below it.
_RIVALS = (
    ({"requests"}, {"duration", "ramp"}, {"stages"}),
    ({"rate"}, {"stages"}),
    ({"token"}, {"username", "password", "client_id", "client_secret", "login_body"}),
    ({"users"}, {"token", "username", "password"}),
)
_LLM_KEYS = [
    key
    for key in Settings.model_fields
    if key.startswith(("provider", "llm_", "groq_", "openai_", "anthropic_"))
]
_BY_ENTRY = ("endpoints", "feeds", "threshold")
_REFERENCE = re.compile(r"\$\$\{|\$\{(\w+)\}")


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    where: Where
    places: Mapping[str, str]  # the flag, variable or line that gave each setting


def load_settings(
    flags: Mapping[str, Any] | None = None,
    command: str | None = None,
    only: Collection[str] = Settings.model_fields.keys(),
    *,
    project: bool = True,
) -> Loaded:
    """Flags, the environment, `.env`, `rubric.toml`, `~/.rubric/config.json`: the first wins."""
    given = {key: value for key, value in (flags or {}).items() if value not in (None, [], ())}
    typed = [Layer(given, lambda spot: "", lambda spot: flag_name(str(spot[0])))]
    typed += variable_layers()
    stored = (project_layers(command) if project else []) + user_layers(command)
    variables = environment()
    merged: dict[str, Any] = {}
    givers: dict[Spot, Layer] = {}  # of each setting, and of each entry in one
    places: dict[str, str] = {}
    for layer in typed + stored:
        silenced, higher = _silenced(merged), dict(merged)
        values = {k: v for k, v in layer.values.items() if k in only and k not in silenced}
        if any(layer is other for other in stored):
            values = {key: _expanded(values[key], variables, layer, key) for key in values}
        own = parse_settings(values, layer.describe)
        for key in own.model_fields_set:
            value = getattr(own, key)
            if key == "threshold" and "p95_threshold" in higher:
                value = tuple(text for text in value if not _is_general_p95(text))
            merged[key] = _combined(key, higher, value)
            for entry in value if key in _BY_ENTRY else ():
                givers.setdefault((key, entry), layer)
            givers.setdefault((key,), layer)
            places.setdefault(key, layer.describe((key,)))

    def where(spot: Spot) -> str:
        layer = givers.get(spot[:2]) or givers[spot[:1]]
        return layer.place_of(spot) or layer.name_of(spot)

    return Loaded(Settings().model_copy(update=merged), where, places)


def _is_general_p95(text: str) -> bool:
    scope, threshold = parse_threshold(text)
    return not scope and threshold.figure == "p95"


def llm_options(provider_flag: str | None = None, *, sends: str = "") -> LlmOptions:
    """A command says what it `sends`, and the user is told. The Python API prints nothing."""
    loaded = load_settings({"provider": provider_flag}, only=_LLM_KEYS)
    options = build_llm_options(ready_for_llm(loaded.settings))
    if sends:
        announce_llm(options, loaded.places, sends)
    return options


def ready_for_llm(settings: Settings) -> Settings:
    """With a cache folder and, if the user can be asked for one that is missing, a key."""
    provider, changes = settings.provider, {}
    if provider == "none":
        return settings
    if settings.llm_cache_dir is None:
        try:
            changes["llm_cache_dir"] = str(state_dir() / "llm-cache")
        except StoreError:
            changes["llm_cache_dir"] = "none"  # a read-only folder costs only the cache
    key = f"{provider}_api_key"
    configured = getattr(settings, key) or getattr(settings, f"{provider}_base_url")
    if not configured and interactive():
        changes[key] = ask_secret(f"{key.upper()} is not set. Key")
        if confirm(f"Keep it in {user_file()}?"):
            save_user_setting(key, changes[key])
    return settings.model_copy(update=changes)


def _silenced(merged: Mapping[str, Any]) -> set[str]:
    silenced: set[str] = set()
    for ways in _RIVALS:
        if taken := [way for way in ways if way & merged.keys()]:
            silenced.update(*(way for way in ways if way not in taken))
    return silenced


def _combined(key: str, merged: Mapping[str, Any], lower: Any) -> Any:
    """The value of `key`, given that of the sources above and that of the one below them."""
    if key in ("headers", "cookies"):
        higher = merged.get(key, ())
        taken = {name.lower() for name, _ in higher}
        if key == "headers" and merged.keys() & {"token", "username", "client_id", "users"}:
            taken.add("authorization")
        return (*higher, *(pair for pair in lower if pair[0].lower() not in taken))
    if key not in merged:
        return lower
    if key in ("exclude", "exclude_tag"):  # a flag must not bring back what the project keeps out
        return (*merged[key], *lower)
    if key in ("threshold", "resolve"):  # the last one for a figure, or for a host, counts
        return (*lower, *merged[key])
    return lower | merged[key] if key in ("values", "feeds", "endpoints") else merged[key]


def _expanded(value: Any, variables: Mapping[str, str], layer: Layer, key: str) -> Any:
    """`${NAME}` in a file's text is that variable, so that secrets can stay out of the file."""

    def lookup(found: re.Match[str]) -> str:
        if not found[1]:
            return "${"
        if found[1] not in variables:
            raise UsageError(
                f"{layer.describe((key,))} uses {found[0]}, which is not set.",
                f"Set {found[1]} in the environment or in .env, or write ${found[0]} for the text.",
            )
        return variables[found[1]]

    if isinstance(value, dict):
        return {name: _expanded(item, variables, layer, key) for name, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, variables, layer, key) for item in value]
    return _REFERENCE.sub(lookup, value) if isinstance(value, str) else value
