"""The user's value hooks, each as a feed without end, so that the guard meets what they give."""

from dataclasses import replace

from ...core.errors import UsageError
from ...core.feed import Column, Feed
from ...core.operation import Api
from ...core.options import Options, Supplied
from ...rules.hook_file import Supplier, load_hooks
from .drafting import Drafter
from .feeding import takes


def with_value_hooks(options: Options, api: Api) -> Options:
    if (file := options.transport.hooks) is None:
        return options
    feeds, supplied = dict(options.feeds), []
    for hook in load_hooks(file).of_kind("value"):
        feed = Feed.of_hook(hook.name, Supplier(file, hook.name))
        feeds[feed.label] = feed
        endpoints = frozenset(it.endpoint for it in api.operations if hook.covers(it.endpoint))
        supplied.append(Supplied(hook.use.name, endpoints, Column(feed.label, 0, hook.place)))
    return replace(options, feeds=feeds, supplied=tuple(supplied))


def check_value_hooks(drafter: Drafter) -> None:
    for name, endpoints, column in drafter.options.supplied:
        nodes = (drafter.graph.nodes[endpoint] for endpoint in sorted(endpoints))
        if not any(takes(node, drafter.cases(node), name) for node in nodes):
            raise UsageError(
                f"{column.source}: no operation of this hook's has a parameter or field {name!r}.",
                "Name one as the document does. A `before` hook can add any other.",
            )
