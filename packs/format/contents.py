"""The rubrics in a pack."""

import posixpath
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ...core.errors import UsageError
from ...rules.building import build_rubric
from ...rules.files import parse_rubric
from ...rules.gate import Gate
from . import SUFFIXES
from .model import FILES, RUBRICS, Pack, PackError

_CODE = ("shell", "python")


def rubric_data(pack: Pack) -> list[dict[str, Any]]:
    """Each rubric as plain data. Runs nothing."""
    rubrics = [
        parse_rubric(pack.text(path), f"{pack.source}/{path}", partial(_neighbour, pack, path))
        for path in data_files(pack, RUBRICS)
    ]
    if not rubrics:
        raise PackError(f"{pack.source} has no rubric.", f"Put a YAML or JSON one in {RUBRICS}.")
    sources: dict[str, str] = {}
    for rubric in rubrics:
        for criterion in rubric["criteria"]:
            if (other := sources.setdefault(criterion["id"], rubric["source"])) != rubric["source"]:
                raise PackError(
                    f"{other} and {rubric['source']} both have a criterion {criterion['id']!r}.",
                    "Rename one: results and test cases name a criterion by its id alone.",
                )
    return rubrics


def data_files(pack: Pack, folder: str) -> list[str]:
    paths = pack.paths(folder)
    for path in paths:
        if not path.lower().endswith(SUFFIXES):
            raise PackError(
                f"{pack.source}/{path} is not a .yaml or .json file.",
                f"Rename it, or move it to {FILES}, where rubrics can refer to it.",
            )
    return paths


def ids_of(rubrics: Iterable[Mapping[str, Any]], *types: str) -> list[str]:
    """The ids of the criteria of these types, or of all."""
    criteria = (criterion for rubric in rubrics for criterion in rubric["criteria"])
    return [it["id"] for it in criteria if not types or it["type"] in types]


def code_ids(rubrics: Iterable[Mapping[str, Any]]) -> list[str]:
    return ids_of(rubrics, *_CODE)


def compile_without_code(rubrics: Iterable[Mapping[str, Any]]) -> None:
    """Raises for a bad pattern, expression or schema. A pattern stands in for any code."""
    stand_in = {"type": "regex", "pattern": "."}
    for rubric in rubrics:
        criteria = [it | stand_in if it["type"] in _CODE else it for it in rubric["criteria"]]
        build_rubric({**rubric, "criteria": criteria})


def gate_of(pack: Pack, allow_code: bool) -> Gate:
    rubrics = (build_rubric(data, allow_code=allow_code) for data in rubric_data(pack))
    return Gate(*rubrics, name=pack.manifest.name)


def _neighbour(pack: Pack, path: str, name: str) -> str:
    wanted = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
    if wanted not in pack.files:
        raise UsageError(f"{name} is not in the pack. Put it in {FILES} and name it ../{FILES}NAME")
    return pack.text(wanted)
