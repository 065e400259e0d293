"""Finds the inputs that a complaint is about."""

import re
from collections.abc import Sequence

from ...core.case import ABSENT, Inputs, Spot
from ..graph.words import plain, words
from .complaints import Complaint, split_path

_NAME = r"[A-Za-z_$][\w.\-\[\]$]*"
_QUOTED = re.compile(rf"""[`'"“‘\[(]+\.?({_NAME}?)[`'"”’\])]""")
_MISSING_NAME = re.compile(
    rf"""(?ix) (?:missing|required|requires|provide|specify|supply|need|needs|no)\s+
           (?:(?:required|a|an|the|field|parameter|param|property|key|argument|header|query|value
              |for|attribute)s?:?\s+)* (?P<after>{_NAME})
       | (?P<before>{_NAME}):?\s+(?:(?:field|parameter|param|header|property|in\s+\w+:?)\s+)?
           (?:is\s+|are\s+|was\s+)?
           (?:required|missing|mandatory|must\s|should\s|can.?t\s+be|cannot\s+be|may\s+not\s+be)"""
)
_FILLER = frozenset(
    "field parameter param property key argument header query value body request input the a an is"
    " are it this that one required missing valid of in to be and or such at least either".split()
)


def locate(complaint: Complaint, inputs: Inputs, absent: Sequence[Spot]) -> list[Spot]:
    """Spots that the request holds, or that the document allows, likeliest first."""
    present = [spot for spot, _ in inputs.walk()][:400]
    known = [*present, *absent]
    if complaint.part:
        known = [spot for spot in known if spot[0] == complaint.part]
    if complaint.field:
        found = _matching(complaint.field, known)
        if found:
            return found[:2]
    message = complaint.message
    found = [spot for name in _quoted(message) for spot in _matching(split_path(name), known)[:1]]
    found += [spot for spot in present if _echoed(inputs.get(spot), message)]
    found += _mentioned(message, known)
    return list(dict.fromkeys(found))[:4]


def guesses(complaint: Complaint, inputs: Inputs, has_body: bool) -> list[Spot]:
    """Where an input might go that the server asks for and the document never mentions."""
    names = [complaint.field] if complaint.field else []
    if not names:
        said = [m["after"] or m["before"] for m in _MISSING_NAME.finditer(complaint.message)]
        said[:0] = re.findall(rf":\s*({_NAME})$", complaint.message)
        said = [*_quoted(complaint.message), *(name.rstrip(".") for name in said)]
        names = [split_path(name) for name in said if name.lower() not in _FILLER][:2]
    part = complaint.part or _part_said(complaint.message, has_body)
    spots: list[Spot] = []
    for name in filter(None, names):
        if part != "body":
            spots.append((part, ".".join(map(str, name))))
            continue
        holders = [spot for spot, value in inputs.walk() if isinstance(value, dict)]
        holders = [spot for spot in holders if spot[0] == "body"] or [("body",)]
        if not complaint.field:  # as in `missing config option: url`
            holders = list(dict.fromkeys([*_mentioned(complaint.message, holders), *holders]))
        spots += [(*holder, *name) for holder in holders[: 1 if complaint.part else 3]]
        if str(name[0])[:1].isupper():  # Go and .NET name the struct's field, not the JSON key
            spots.append(("body", "_".join(words(str(name[-1])))))
    return [spot for spot in dict.fromkeys(spots) if inputs.get(spot) is ABSENT and part != "path"]


def _part_said(message: str, has_body: bool) -> str:
    said = re.search(r"(?i)\b(header|query|cookie)", message)
    return said[1].lower() if said else "body" if has_body else "query"


def _quoted(message: str) -> list[str]:
    return list(dict.fromkeys(_QUOTED.findall(message)))[:8]


def _names(spot: Spot) -> tuple[str, ...]:
    return tuple(plain(key) for key in spot if isinstance(key, str))


def _matching(field: Spot, known: Sequence[Spot]) -> list[Spot]:
    """Spots named like `field`, which may start with a type's name or hold a union's tag."""
    exact = [spot for spot in known if spot[1:] == field]
    wanted = _names(field)
    if exact or not wanted:
        return exact
    ending = [spot for spot in known if _names(spot[1:])[-1:] == wanted[-1:]]
    ending.sort(key=lambda spot: (-len(set(_names(spot[1:])) & set(wanted)), len(spot)))
    if ending or not re.search(r"^(str|int|float|bool|none|uuid)$|\[|-", str(field[-1]).lower()):
        return ending
    return _matching(field[:-1], known)


def _echoed(value: object, message: str) -> bool:
    if not isinstance(value, str) or len(value) < 3:
        return False
    return re.search(rf"(?<!\w){re.escape(value[:200])}(?!\w)", message) is not None


def _mentioned(message: str, known: Sequence[Spot]) -> list[Spot]:
    """Spots whose names stand in the message as plain words, longest name first."""
    text = f" {' '.join(words(message))} "
    found = []
    for spot in known:
        name = spot[-1]
        if len(spot) > 1 and isinstance(name, str) and name.lower() not in _FILLER - {"key"}:
            said = words(name)
            forms = {" ".join(said), "".join(said)}
            if len(said) > 1 and said[-1] == "id":
                forms.add(" ".join(said[:-1]))
            if any(form and f" {form} " in text for form in forms):
                found.append(spot)
    return sorted(found, key=lambda spot: (-len(words(str(spot[-1]))), len(spot)))
