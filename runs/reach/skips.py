"""Operations that are never sent, judged by their names."""

from ...fuzzer.graph import Effect, Graph, Node
from ...fuzzer.graph.routes import read_route
from ...fuzzer.graph.words import is_plural, words

_ALWAYS = frozenset(
    "shutdown purge logout signout logoff wipe truncate reboot poweroff prune nuke".split()
)
# Harmless on a resource of the run's own. With no ID, there is no telling what they hit.
_WITHOUT_ID = frozenset(
    "delete remove destroy drop clear flush erase empty reset restart stop kill terminate halt quit"
    " revoke invalidate rotate regenerate restore recover rollback migrate upgrade cancel pause"
    " suspend disable deactivate lock seal leave drain uninstall cleanup expire archive".split()
)
_BULK = frozenset({"bulk", "all", "mass"})
_SELF = frozenset(
    "me self my current whoami profile account user session token password passwd credential"
    " mfa totp 2fa otp".split()
)
_PART_OF_SELF = frozenset({"password", "session", "email", "phone"})
_LOGGING_IN = frozenset({"login", "signin", "register", "signup", "authenticate"})
_LIFT = "; --allow-destructive sends it"


def skip_reason(graph: Graph, node: Node, *, allow_destructive: bool, logged_in: bool) -> str:
    operation = node.operation
    route = read_route(operation.path)
    if operation.unusable:
        return operation.unusable
    if route.shape == "/reset":
        return "it resets the target; only --reset-target calls /reset"
    if allow_destructive:
        return ""
    said = _names(node, route.tail)
    if named := said & (_ALWAYS if route.keys else _ALWAYS | {"reset"}):
        return f"it is named like {min(named)}{_LIFT}"
    if node.effect is Effect.DELETE and not node.subject and _whole(graph, node):
        what = "a whole collection" if route.keys or route.shape in graph.kinds else "with no ID"
        return f"it deletes {what}{_LIFT}"
    if node.path_needs:
        return ""
    if logged_in and node.writes and _touches_self(node, route.tail):
        return f"it could change the run's own account or session{_LIFT}"
    return _without_id(graph, node, said)


def could_sweep(node: Node) -> bool:
    """Whether only the IDs in its query or body keep it from acting on everything."""
    said = _names(node, read_route(node.operation.path).tail)
    acts = node.writes and node.effect is not Effect.CREATE and not node.path_needs
    return acts and (node.effect is Effect.DELETE or bool(said & (_WITHOUT_ID | _BULK)))


def _names(node: Node, tail: tuple[str, ...]) -> set[str]:
    """The words that say what it does. `/log-out` and `/logout` say the same."""
    if not node.writes:  # a GET can act too, but `/purge/status` and `/drops` do not
        said = words(tail[-1]) if tail and not is_plural(tail[-1]) else ()
        return {"".join(said)} | set(said[:1] if said[1:] == ("all",) else ())
    segments = [words(segment) for segment in tail[-2:] if not is_plural(segment)]
    segments += [words(tail[-1])[:1]] if tail and len(words(tail[-1])) > 1 else []
    if node.effect is Effect.ACTION or node.operation.method == "POST":
        segments += [words(node.operation.operation_id)[:1], words(node.operation.summary)[:1]]
    return {word for said in segments for word in (*said, "".join(said))}


def _whole(graph: Graph, node: Node) -> bool:
    route = read_route(node.operation.path)
    if not route.tail:
        return not route.keys
    if not route.keys:  # `DELETE /users?id=5` names one user, but would name all without it
        return True
    listed = route.shape in graph.kinds and bool(graph.kinds[route.shape].listers)
    return listed or is_plural(route.tail[-1]) or bool(set(route.last) & _BULK)


def _touches_self(node: Node, tail: tuple[str, ...]) -> bool:
    said = {word for segment in tail if not is_plural(segment) for word in words(segment)}
    last = "".join(words(tail[-1])) if tail else ""
    if last in _LOGGING_IN or (node.operation.method == "POST" and last == "token"):
        return False
    if "refresh" in said and said & {"auth", "token", "session"}:
        return True
    return bool(said & _SELF) and not (node.makes and last not in _PART_OF_SELF)


def _without_id(graph: Graph, node: Node, said: set[str]) -> str:
    if node.effect is Effect.CREATE and not said & {"delete", "remove"}:
        return ""
    named = said & (_WITHOUT_ID | (_BULK if node.writes and "create" not in said else set()))
    if named and not (node.writes and graph.required_needs(node) and "all" not in said):
        return f"it is named like {min(named)} and takes no ID{_LIFT}"
    route = read_route(node.operation.path)
    kind = graph.kinds.get(route.shape) if is_plural(route.shape) else None
    collection = kind and (kind.parameters or kind.makers or not graph.takes_one(node))
    if node.effect is Effect.UPDATE and collection and not graph.required_needs(node):
        return f"it rewrites a whole collection{_LIFT}"
    return ""
