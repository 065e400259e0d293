"""What one source of settings says, and the reading that all settings files share."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.case import Spot
from ...core.errors import UsageError


@dataclass(frozen=True)
class Layer:
    values: Mapping[str, Any]  # by field of Settings, not yet checked
    place_of: Callable[[Spot], str]  # "rubric.toml, line 3"; empty for a flag
    name_of: Callable[[Spot], str]  # the key as the user spelled it

    def describe(self, spot: Spot) -> str:
        place = self.place_of(spot)
        return f"{self.name_of(spot)} ({place})" if place else self.name_of(spot)


def read_text(path: Path) -> str:
    """Empty when there is no such file. `.env` is often a virtual environment's folder."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return ""
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Check its rights.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.", "Save it again as UTF-8.") from None


def parse_json(text: str, path: str | Path) -> dict[str, Any]:
    try:
        data = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.", "Fix it, or delete it.") from None
    if not isinstance(data, dict):
        raise UsageError(f"{path} does not hold a JSON object.", "Fix it, or delete it.")
    return data


def check_version(data: Mapping[str, Any], path: str | Path, newest: int) -> None:
    """A file that people may write themselves need not state its version."""
    version = data.get("version", 1)
    if type(version) is not int or version < 1:
        raise UsageError(f"{path} has version {version!r}.", f"Set `version` to {newest}.")
    if version > newest:
        raise UsageError(
            f"{path} has version {version}, and this Rubric reads up to {newest}.",
            "Upgrade Rubric to use it.",
        )
