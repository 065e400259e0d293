"""What a load sends to a language model: a new prompt each time, and a bounded, streamed answer."""

from dataclasses import replace

from ...core.feed import Column, Feed
from ...core.operation import Json
from ...core.options import EndpointOptions, Options
from ...fuzzer.graph import Graph
from ...fuzzer.graph.routes import body_fields

_PROMPTS = "prompts"  # the feed's name
_CONTENT = "messages.0.content"


def for_models(options: Options, graph: Graph) -> Options:
    """Whatever the user has pinned or fed stays as it is."""
    nodes = [node for node in graph.nodes.values() if node.asks_a_model]
    if not nodes or options.prompt_tokens is None:
        return options
    endpoints, general, feeds = dict(options.endpoints), dict(options.fed), dict(options.feeds)
    for node in nodes:
        own, fields = endpoints.get(node.endpoint, EndpointOptions()), body_fields(node.operation)
        limit = "max_tokens" if "max_tokens" in fields else "max_completion_tokens"
        usual: dict[str, Json] = {
            "messages": [{"role": "user", "content": "Hello"}],
            limit: options.max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        given = {**options.values, **(own.body if isinstance(own.body, dict) else {})}
        if given.get("stream") is False:  # a server may refuse options for a stream that is none
            del usual["stream_options"]
        body = {name: it for name, it in usual.items() if name in fields and name not in given}
        fed = dict(own.fed)
        column = fed.pop("prompt", None) or options.fed.get("prompt")
        if not column and not {"prompt", "messages", "content", _CONTENT} & {
            *given,
            *fed,
            *general,
        }:
            feeds.setdefault(_PROMPTS, Feed.of_prompts(options.prompt_tokens))
            column = Column(_PROMPTS, 0, "--prompt-tokens")
        if column:
            fed[_CONTENT if "messages" in fields else "prompt"] = column
        pinned = body | own.body if isinstance(own.body, dict) else body
        endpoints[node.endpoint] = replace(own, body=pinned or None, fed=fed)
    general.pop("prompt", None)
    return replace(options, endpoints=endpoints, fed=general, feeds=feeds)
