"""Where a `$ref` leads: first by the standard, then by what its author plainly meant."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, urljoin

from .files import Files, Unresolved
from .limits import MAX_DEPTH
from .nodes import DocNode, File, Keys, brief, place

# Swagger's sections and OpenAPI 3's, which a half-converted document mixes up.
_MOVED = (
    ("/definitions/", "/components/schemas/"),
    ("/parameters/", "/components/parameters/"),
    ("/responses/", "/components/responses/"),
)
_MAX_HOPS = 20  # references within the path of one reference


class RefResolver:
    def __init__(self, files: Files, root: File) -> None:
        self.root = DocNode(root.data, root)
        self.dangling: dict[Keys, str] = {}  # each reference that leads nowhere, by its place
        self._files = files
        self._identified: dict[File, dict[str, DocNode]] = {}
        self._hops = 0

    def follow(self, node: DocNode) -> DocNode:
        """What `node` stands for, after any references. Its value is None if they lead nowhere."""
        start = node
        for _ in range(MAX_DEPTH):
            if not (isinstance(node.value, dict) and isinstance(node.value.get("$ref"), str)):
                return node
            target = self.target(node["$ref"], "ignored")
            if target is None:
                break
            node = target
        else:
            start["$ref"].warn("leads back to itself; ignored")
        return DocNode(None, start.file, start.parent, start.key)

    def target(self, ref: DocNode, otherwise: str) -> DocNode | None:
        """Where the text in `ref` leads. If nowhere, warns and says what happens `otherwise`."""
        try:
            return self.resolve(ref)
        except Unresolved as reason:
            guess = next(self._guesses(ref), None)
            if guess is None:
                self.dangling[ref.keys()] = ref.text()
                ref.warn(f"cannot follow {brief(ref.value)}: {reason}; {otherwise}")
            else:
                meant = place(guess.file.label, guess.keys())
                ref.warn(f"{brief(ref.value)} leads nowhere; read as {meant}")
            return guess

    def resolve(self, ref: DocNode) -> DocNode:
        """By the standard alone. Raises Unresolved."""
        name, _, fragment = ref.text().strip().partition("#")
        top = self._resource(name, ref)
        if not fragment or fragment.startswith("/"):
            found = self._descend(top, fragment)
        else:
            found = self._identifiers(top.file).get(f"{_base(top)}#{fragment}")
        if found is None:
            raise Unresolved("nothing is there")
        return found

    def named_schemas(self) -> DocNode:
        section = self.follow(self.root["components"])["schemas"]
        return self.follow(self.root["definitions"] if section.value is None else section)

    def _resource(self, name: str, ref: DocNode) -> DocNode:
        """The file, or the schema with an `$id`, that the part before `#` names."""
        scope = next(node for node in ref.ancestry() if node.parent is None or _id(node))
        if not name:
            return scope
        if scope.parent is not None or _id(scope) or ":" in name or name.startswith("/"):
            uri = _join(_base(scope), name)
            for file in (ref.file, self.root.file):
                if uri in self._identifiers(file):
                    return self._identifiers(file)[uri]
        try:
            file = self._files.open(name, ref.file)
        except Unresolved:
            if name in self._identifiers(ref.file):
                return self._identifiers(ref.file)[name]
            raise
        return DocNode(file.data, file)

    def _descend(self, node: DocNode, pointer: str) -> DocNode | None:
        for token in pointer.rstrip("/").split("/")[1:]:
            child = _child(node, token)
            if child is None and "$ref" in node and self._hops < _MAX_HOPS:
                self._hops += 1
                with suppress(Unresolved):
                    child = _child(self.resolve(node["$ref"]), token)
                self._hops -= 1
            if child is None:
                return None
            node = child
        return node

    def _guesses(self, ref: DocNode) -> Iterator[DocNode]:
        name, _, fragment = ref.text().strip().partition("#")
        if name and not fragment and name in self.named_schemas():
            yield self.named_schemas()[name]
        if not fragment.strip("/"):
            return
        pointer = "/" + fragment.lstrip("/")
        pointers = [pointer] + [
            new + pointer.removeprefix(old)
            for pair in _MOVED
            for old, new in (pair, pair[::-1])
            if pointer.startswith(old)
        ]
        try:
            # A pasted schema still counts from its own top, and a split-off file from the root's.
            tops = [self._resource(name, ref)] if name else [*ref.ancestry(), self.root]
        except Unresolved:
            return
        for text in pointers:
            yield from (found for top in tops if (found := self._descend(top, text)) is not None)

    def _identifiers(self, file: File) -> dict[str, DocNode]:
        """Each `$id` and anchor in a file, by its full URI."""
        if file not in self._identified:
            found = self._identified[file] = {}
            pending, seen = [DocNode(file.data, file)], set()
            while pending:
                node = pending.pop()
                if not isinstance(node.value, dict | list) or id(node.value) in seen:
                    continue
                seen.add(id(node.value))
                if _id(node):
                    found[_base(node)] = node
                for keyword in ("$anchor", "$dynamicAnchor"):
                    if keyword in node:
                        found[f"{_base(node)}#{node[keyword].text()}"] = node
                is_list = isinstance(node.value, list)
                pending += node.elements() if is_list else [child for _, child in node.entries()]
        return self._identified[file]


def _child(node: DocNode, token: str) -> DocNode | None:
    if isinstance(node.value, list):
        is_index = token.isdecimal() and len(token) < 10 and int(token) < len(node.value)
        return DocNode(node.value[int(token)], node.file, node, int(token)) if is_index else None
    for spelling in (unquote(token), token):
        key = spelling.replace("~1", "/").replace("~0", "~")
        if key in node:
            return node[key]
    return None


def _id(node: DocNode) -> str:
    if not isinstance(node.value, dict):
        return ""
    text = node.value.get("$id", node.value.get("$self"))
    return text.partition("#")[0] if isinstance(text, str) else ""


def _base(node: DocNode) -> str:
    base = ""
    for ancestor in reversed(list(node.ancestry())):
        base = _join(base, _id(ancestor))
    return base


def _join(base: str, name: str) -> str:
    try:
        return urljoin(base, name)
    except ValueError:
        return name
