"""The settings that make load look like production: thresholds, feeds and journeys."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import TypeAlias

from ..core.case import Spot
from ..core.errors import UsageError
from ..core.feed import Column, Draw, Feed
from ..core.options import EndpointOptions, JourneyOptions, Options, StepOptions
from ..core.settings import FeedSettings, JourneySettings, Settings
from ..core.text import some
from ..core.thresholds import Threshold, overridden, parse_threshold
from ..storage.spreadsheet import read_rows

Where: TypeAlias = Callable[[Spot], str]  # the flag, or the file and line, that gave a setting

_LARGEST_CSV = 200  # megabytes
_NO_JOURNEY = "none"
_IN_A_FILE = re.compile(r", line \d+$")


def endpoint_name(name: str, source: str) -> str:
    method, _, path = name.strip().partition(" ")
    if not path.strip().startswith("/"):
        raise UsageError(
            f"{name!r} ({source}) is not an endpoint.",
            'Give its method and its path, such as "GET /users/{id}".',
        )
    return f"{method.upper()} {path.strip()}"


def with_load_settings(options: Options, settings: Settings, where: Where) -> Options:
    """Reads each feed's file."""
    feeds, endpoints = _Feeds(where), dict(options.endpoints)
    fed = feeds.columns(settings.feeds, ("feeds",))
    for name, own in settings.endpoints.items():
        spot: Spot = ("endpoints", name)
        endpoint = endpoint_name(name, where(spot))
        endpoints[endpoint] = replace(
            endpoints[endpoint],
            thresholds=_own_thresholds(own.threshold, where((*spot, "threshold"))),
            fed=feeds.columns(own.feeds, (*spot, "feeds")),
        )
    journeys = {
        it.name: _journey(it, ("journeys", index), settings, feeds)
        for index, it in _chosen(settings, where)
    }
    general, demanded = [], []
    for text in settings.threshold:
        (scope, threshold), source = parse_threshold(text), where(("threshold", text))
        if scope and not _IN_A_FILE.search(source):
            demanded.append(
                endpoint_name(scope, source) if "/" in scope and scope not in journeys else scope
            )
        if scope in journeys:
            journey = journeys[scope]
            thresholds = overridden((*journey.thresholds, threshold))
            journeys[scope] = replace(journey, thresholds=_for_a_journey(thresholds, source))
        elif "/" in scope:
            name = endpoint_name(scope, source)
            given = endpoints.get(name, EndpointOptions(source=source))
            endpoints[name] = replace(given, thresholds=(*given.thresholds, threshold))
        elif not scope:
            general.append(threshold)
        elif all(scope != journey.name for journey in settings.journeys):
            raise _unknown_journey(scope, source, settings)
    return replace(
        options,
        thresholds=overridden(general),
        prompt_tokens=settings.prompt_tokens,
        max_tokens=settings.max_tokens,
        demanded=tuple(demanded),
        endpoints=endpoints,
        fed=fed,
        feeds=feeds.read(),
        journeys=tuple(journeys.values()),
    )


def _own_thresholds(texts: Sequence[str], source: str) -> tuple[Threshold, ...]:
    for text in (text for text in texts if parse_threshold(text)[0]):
        raise UsageError(
            f"{source}: {text!r} names what it is for, inside a table that says so already.",
            f"Write it as {str(parse_threshold(text)[1])!r}, or move it to the top of the file.",
        )
    return overridden(parse_threshold(text)[1] for text in texts)


def _for_a_journey(thresholds: tuple[Threshold, ...], source: str) -> tuple[Threshold, ...]:
    for threshold in (it for it in thresholds if it.is_of_streams):
        raise UsageError(
            f"{source}: a journey has no {threshold.name}.", "Set it for the endpoint that streams."
        )
    return thresholds


def _chosen(settings: Settings, where: Where) -> list[tuple[int, JourneySettings]]:
    names = [journey.name for journey in settings.journeys]
    for index, name in enumerate(names):
        if name in names[:index] or name == _NO_JOURNEY:
            raise UsageError(
                f"{where(('journeys', index, 'name'))}: the name {name!r} is taken.",
                f"Give each journey a name of its own, other than {_NO_JOURNEY!r}.",
            )
    for name in (name for name in settings.journey if name not in (*names, _NO_JOURNEY)):
        raise _unknown_journey(name, where(("journey",)), settings)
    return [it for it in enumerate(settings.journeys) if it[1].name in (settings.journey or names)]


def _unknown_journey(name: str, source: str, settings: Settings) -> UsageError:
    names = ", ".join(journey.name for journey in settings.journeys)
    hint = f"The journeys: {names}." if names else "A [[journeys]] table in rubric.toml makes one."
    return UsageError(f"{source}: there is no journey {name!r}.", hint)


def _journey(own: JourneySettings, at: Spot, settings: Settings, feeds: "_Feeds") -> JourneyOptions:
    think, steps = settings.think if own.think is None else own.think, []
    for index, step in enumerate(own.steps):
        source = feeds.where((*at, "steps", index, "endpoint"))
        fed = feeds.columns(step.feeds, (*at, "steps", index, "feeds"))
        values = EndpointOptions(params=step.params, body=step.body, fed=fed, source=source)
        pause = think if step.think is None else step.think
        steps.append(StepOptions(endpoint_name(step.endpoint, source), values, pause))
    thresholds = _own_thresholds(own.threshold, feeds.where((*at, "threshold")))
    least = settings.min_success if own.min_success is None else own.min_success
    return JourneyOptions(
        own.name,
        tuple(steps),
        own.weight,
        least,
        _for_a_journey(thresholds, feeds.where((*at, "threshold"))),
    )


class _Feeds:
    """The columns of one file that are drawn alike make one feed, so that a row stays together."""

    def __init__(self, where: Where) -> None:
        self.where = where
        self._feeds: dict[str, Feed] = {}
        self._files: dict[tuple[str, Draw], tuple[str, dict[str, str]]] = {}  # sources by column
        self._general: dict[str, Draw] = {}  # by file, as the top-level table has it

    def columns(self, table: Mapping[str, FeedSettings], at: Spot) -> dict[str, Column]:
        draws: dict[str, Draw] = {}
        for name, own in table.items():
            if own.csv and own.draw and draws.setdefault(_path(own.csv), own.draw) != own.draw:
                raise UsageError(
                    f"{self.where((*at, name))}: {own.csv} is drawn in two ways.",
                    "The columns of one row stay together, so give them one `draw`.",
                )
        self._general = draws if at == ("feeds",) else self._general
        return {
            name: self._column(name, own, self.where((*at, name)), self._general | draws)
            for name, own in table.items()
        }

    def _column(self, name: str, own: FeedSettings, source: str, draws: dict[str, Draw]) -> Column:
        new, draw = f"feed{len(self._feeds) + len(self._files)}", own.draw or "turn"
        if own.csv:
            path = _path(own.csv)
            feed, columns = self._files.setdefault((path, draws.get(path, draw)), (new, {}))
            columns.setdefault(own.column or name, source)
            return Column(feed, list(columns).index(own.column or name), source)
        if own.words:
            made = Feed.of_prompts(own.words)
        elif own.range:
            made = Feed((name,), own.range[1] - own.range[0] + 1, draw, start=own.range[0])
        else:
            made = Feed.of([name], ([value] for value in own.one_of or ()), draw)
        self._feeds[new] = replace(made, label=f"the feed of {name} ({source})")
        return Column(new, 0, source)

    def read(self) -> dict[str, Feed]:
        feeds = dict(self._feeds)
        for (path, draw), (name, columns) in self._files.items():
            feed, source = Feed.of(list(columns), _cells(path, columns), draw), [*columns.values()]
            if not feed.count:
                raise UsageError(
                    f"{source[0]}: {path} holds no row.", "Add some, below the line of names."
                )
            feeds[name] = replace(feed, label=f"the feed {path} ({source[0]})")
        return feeds


def _path(written: str) -> str:
    return os.path.normpath(os.path.expanduser(written))


def _cells(path: str, columns: Mapping[str, str]) -> Iterator[list[str]]:
    rows = read_rows(path, next(iter(columns.values())), _LARGEST_CSV)
    header = [cell.strip() for cell in next(rows, (0, []))[1]]
    places = [_place(path, header, name, source) for name, source in columns.items()]
    for line, cells in rows:
        if len(cells) <= max(places):
            raise UsageError(
                f"{path}, line {line} has no cell for {header[max(places)]}.",
                "Give each row a cell for each column.",
            )
        yield [cells[place].strip() for place in places]


def _place(path: str, header: list[str], name: str, source: str) -> int:
    alike = [index for index, cell in enumerate(header) if cell.casefold() == name.casefold()]
    found = [index for index in alike if header[index] == name] or alike
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(f"{source}: {path} has the column {name!r} twice.", "Rename one of them.")
    near = get_close_matches(name, header, 1)
    hint = f"Did you mean {near[0]!r}?" if near else f"Its first line has {some(header, 8)}."
    raise UsageError(
        f"{source}: {path} has no column {name!r}.",
        hint if header else "Its first line must name the columns.",
    )
