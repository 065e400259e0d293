"""Operations that are never sent, judged by their names."""

import re

from ...fuzzer.graph import Effect, Graph, Node
from ...fuzzer.graph.routes import read_route, signs_up
from ...fuzzer.graph.words import Words, is_plural, plain, words
from ...fuzzer.values import flatten
from ...fuzzer.values.shapes import members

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
_LOGGING_IN = frozenset({"login", "signin", "authenticate"})
_GIVEN_AT_LOGIN = frozenset({"password", "secret", "grant", "username", "assertion", "key", "code"})
_DESTROYING = frozenset("delete remove destroy erase clear reset revoke cancel mark".split())
_ALSO_NOUNS = frozenset(
    "set update change edit archive lock start stop close send import merge refund transfer charge"
    " restore trigger upgrade follow vote pay add".split()
)
_WRITING = (
    _DESTROYING
    | _ALSO_NOUNS
    | frozenset(
        "drop flush restart kill terminate invalidate rotate regenerate rollback migrate pause"
        " suspend disable enable activate deactivate unlock unblock uninstall install create insert"
        " modify rename toggle increment decrement approve reject accept decline confirm subscribe"
        " unsubscribe unfollow publish unpublish ban assign unassign consume redeem pop dequeue"
        " acknowledge seed del rm resume".split()
    )
)
_READING = frozenset("get list read fetch find search show retrieve return view check".split())
_READ_NOUNS = frozenset("status history info log preview count form report policy".split())
_COMMANDS = frozenset({"action", "op", "operation", "cmd", "command", "do", "method"})
_AND_WRITES = re.compile(r"\b(?:and|also|then|will|this)(?: also| then)? ([a-z]{3,})\b", re.I)
_GRANTS = frozenset(
    "token credential secret password invite invitation grant permission role privilege acl share"
    " member membership collaborator admin certificate".split()
)
_HOLDS_A_CREDENTIAL = {("password",), ("secret",), ("token",)}
_UPSERTS = re.compile(
    r"(?i)upsert|or (update|replace|overwrite|modif|get|create)|(updat|replac|overwrit)\w+ (it|the"
    r" existing|an existing|any existing)|already exist\w*,? (it|the)"
)
_OLDER = r"(oldest|older|previous|earlier)\b"
_REMOVING = r"\b(delet|remov|evict|prun|purg|drop|discard|revok|invalidat|overwrit|replac)"
_EVICTS = re.compile(rf"(?i){_OLDER}[^.]{{0,40}}{_REMOVING}|{_REMOVING}[^.]{{0,20}}\b{_OLDER}")
WHOLESALE = "it deletes "
LIFT = "; --allow-destructive sends it"
OWN_ACCOUNT = f"it could change the run's own account or session{LIFT}"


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
        return f"it is named like {min(named)}{LIFT}"
    if not node.writes and operation.method in ("GET", "HEAD") and (verb := _writing_verb(node)):
        return f"it is a {operation.method}, but named or described as a write ({verb}){LIFT}"
    if node.writes and grants_access(node) and _cannot_be_revoked(graph, node):
        return f"it makes a credential or grants access, and nothing could remove that{LIFT}"
    if node.effect is Effect.DELETE and not node.subject and _whole(graph, node):
        what = "a whole collection" if route.keys or route.shape in graph.kinds else "with no ID"
        return f"{WHOLESALE}{what}{LIFT}"
    if node.path_needs:
        return ""
    if node.makes and _EVICTS.search(f"{operation.summary}. {operation.description[:500]}"):
        return f"it is described as removing older rows{LIFT}"
    if logged_in and node.writes and _touches_self(node, route.tail):
        return OWN_ACCOUNT
    return _without_id(graph, node, said)


def logs_in(node: Node) -> bool:
    """A login's token is for the user that it names, and ends by itself."""
    last = "".join(read_route(node.operation.path).last)
    tail = read_route(node.operation.path).tail
    one_token = last in ("token", "accesstoken", "auth") and not is_plural(tail[-1])
    if node.operation.method != "POST" or not one_token:
        return node.operation.method == "POST" and last in _LOGGING_IN
    # With no credentials of its own, it mints one for the run's account.
    operation = node.operation
    shapes = (flatten(body.schema, operation.defs) for body in operation.bodies)
    names = [name for shape in shapes for name in shape.get("properties", ())]
    names += [parameter.name for parameter in operation.parameters]
    return any(set(words(name)) & _GIVEN_AT_LOGIN for name in names)


def grants_access(node: Node) -> bool:
    """Whether a write makes a credential, an account with a password, or a right."""
    operation, route = node.operation, read_route(node.operation.path)
    if node.effect not in (Effect.CREATE, Effect.ACTION) and not node.makes:
        return False
    noun = words(node.makes.rpartition("/")[2]) if node.makes else route.last
    if logs_in(node) or (set(noun) & {"session", "login"} and not node.path_needs):
        return False
    answers = (answer for status, answer in operation.responses.items() if status[0] == "2")
    minted = (schema for answer in answers for schema in answer.content.values())
    shapes = [flatten(s, operation.defs) for s in (*minted, *(b.schema for b in operation.bodies))]
    names = [name for shape in shapes for name in shape.get("properties", ())]
    holds_one = any(words(name)[-1:] in _HOLDS_A_CREDENTIAL for name in names)
    is_key = noun[-1:] == ("key",) and (len(noun) > 1 or "{" not in operation.path)
    named = bool(set(noun[-1:]) & _GRANTS) or is_key or "".join(noun).endswith("apikey")
    is_account = bool(set(noun) & {"user", "account", "admin", "client"}) or signs_up(route)
    return named or (holds_one and is_account and node.makes is not None)


def may_upsert(node: Node) -> bool:
    """Whether the document says that a create may update instead."""
    operation = node.operation
    named = " ".join(words(f"{operation.operation_id} {operation.summary} {operation.path}"))
    said = _UPSERTS.search(f"{named} {operation.description[:500]}")
    return bool(said) or operation.method == "PUT" or {"200", "201"} <= operation.responses.keys()


def _cannot_be_revoked(graph: Graph, node: Node) -> bool:
    """It has no DELETE, and stands under nothing that the run could make and delete."""
    holders = [node.makes, *(need.kinds[0] for need in node.path_needs.values())]
    kinds = [graph.kinds[name] for name in holders if name]
    return not any(kind.deleters and kind.makers for kind in kinds)


def _writing_verb(node: Node) -> str:
    """The word by which a GET's path, ID, summary or description says that it writes."""
    operation, verbs = node.operation, _WRITING | _ALWAYS
    literals = [part for part in re.split(r"[/.:]", operation.path.partition("?")[0]) if part]
    literals = [part for part in literals if "{" not in part and not is_plural(part)]
    named = [words(operation.operation_id), words(operation.summary)]
    described_as_read = any(set(said[:1]) & _READING for said in named)
    for said in map(words, literals[-1:] if described_as_read else literals[-2:]):
        # `/password-reset` acts. `/purge/status` and `/delete-history` are left to the summary.
        if set(said[-1:]) & _READ_NOUNS or set(words(literals[-1])[-1:]) & _READ_NOUNS:
            continue
        for word in {*said[:1], *said[-1:]} & verbs:
            if not (described_as_read and word in _ALSO_NOUNS):
                return word
    sentences = re.split(r"[.;:]\s+", operation.description[:500])
    for said in (*named, *map(words, sentences)):
        only_reads = said[1:2] == ("of",) or (bool(set(said[-1:]) & _READ_NOUNS) and len(said) < 4)
        only_reads |= (
            said[:1] == ("set",) and "header" in said[1:5]
        )  # "Sets a Cache-Control header" is about its answer
        if said and said[0] in verbs and not only_reads and _leads(said, named, described_as_read):
            return said[0]
    for found in _AND_WRITES.finditer(f"{operation.summary}. {operation.description[:500]}"):
        if words(found[1])[0] in verbs - _ALSO_NOUNS:
            return words(found[1])[0]
    for parameter in (p for p in operation.parameters if plain(p.name) in _COMMANDS):
        listed = members(flatten(parameter.schema, operation.defs)) or ()
        for word in {word for member in listed for word in words(str(member))[:1]} & verbs:
            return word
    return ""


def _leads(said: Words, named: list[Words], described_as_read: bool) -> bool:
    """A description often tells the caller what to do: "Set limit to…", "Add ?full=1 for…"."""
    return said in named or not described_as_read or said[0] in _DESTROYING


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
    if logs_in(node) or signs_up(read_route(node.operation.path)):
        return False
    if "refresh" in said and said & {"auth", "token", "session"}:
        return True
    return bool(said & _SELF) and not (node.makes and last not in _PART_OF_SELF)


def _without_id(graph: Graph, node: Node, said: set[str]) -> str:
    if node.effect is Effect.CREATE and not said & {"delete", "remove"}:
        return ""
    named = said & (_WITHOUT_ID | (_BULK if node.writes and "create" not in said else set()))
    if named and not (node.writes and graph.required_needs(node) and "all" not in said):
        return f"it is named like {min(named)} and takes no ID{LIFT}"
    route = read_route(node.operation.path)
    kind = graph.kinds.get(route.shape) if is_plural(route.shape) else None
    collection = kind and (kind.parameters or kind.makers or not graph.takes_one(node))
    if node.effect is Effect.UPDATE and collection and not graph.required_needs(node):
        return f"it rewrites a whole collection{LIFT}"
    return ""
