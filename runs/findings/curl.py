"""A recipe as one shell command. The run deletes what it made, so the command makes it again."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import groupby

from ...core.operation import Json
from ...core.recipe import Recipe, RecipeStep
from ...core.template import ESCAPES, Pieces, Slot

_LONGEST_ARGUMENT = 100_000  # Linux refuses one past 128 KB


class CurlWriter:
    """`values` has every slot's value: new ones for unique slots, and the old for captured ones."""

    def __init__(
        self, origin: str, values: Mapping[str, Json], login: Sequence[str], connect: Sequence[str]
    ) -> None:
        self._origin = origin
        self._values = values
        self._login = login
        self._connect = connect  # what is left of `login` without the credentials
        self._variables: set[str] = set()

    def command(self, recipe: Recipe) -> str:
        text, closing = "", ""
        for step in recipe.steps[:-1]:
            by_location = [name for name, s in step.captures.items() if s.kind == "location"][:1]
            if by_location:
                text += self._curl(step, "-sS -o /dev/null -w '%header{location}'")
                text += " | sed 's|/$||; s|.*/||'"
            elif any(source.kind == "text" for source in step.captures.values()):
                text += self._curl(step, "-sS")
            elif step.captures:
                paths = ("".join(f"[{_python(k)}]" for k in s.keys) for s in step.captures.values())
                shown = ",".join(f"r{path}" for path in paths)
                script = f"import json,sys;r=json.load(sys.stdin);print({shown})"
                text += f"{self._curl(step, '-sS')} | python3 -c {shlex.quote(script)}"
            else:
                text += f"{self._curl(step, '-sS -o /dev/null')} && "
                continue
            names = by_location or list(step.captures)
            self._variables.update(names)
            text, closing = f"{text} | {{ read -r {' '.join(names)}; ", f"{closing}; }}"
        last = recipe.steps[-1]
        if not recipe.together:
            return text + self._curl(last, "-i", recipe.anonymous) + closing
        flags = "-sS -o /dev/null -w '%{http_code}\\n'"
        calls = groupby(self._curl(step, flags, named=False) for step in (last, *recipe.together))
        joined = " --next ".join(self._repeated(call, len(list(same))) for call, same in calls)
        after = f"; {self._curl(recipe.after, '-i')}" if recipe.after else ""
        return f"{text}curl -Z --parallel-immediate {joined}{after}{closing}"

    def _repeated(self, call: str, times: int) -> str:
        """A range in the fragment makes curl repeat a request, and is never sent."""
        return call if times == 1 else f"{call}'#[1-{times}]'"

    def _curl(
        self, step: RecipeStep, flags: str, anonymous: bool = False, *, named: bool = True
    ) -> str:
        template = step.request.load()
        words = ["curl"] * named + [flags]
        implied = "GET" if template.body is None else "POST"
        if template.method != implied:
            words += ["-I"] if template.method == "HEAD" else ["-X", shlex.quote(template.method)]
        words += self._connect if anonymous else self._login
        for name, value in template.headers:
            empty = not any(value)
            words += ["-H", self._word((f"{name};".encode(),) if empty else _named(name, value))]
        feed = ""
        if template.body is not None:
            if not any(name.lower() == "content-type" for name, _ in template.headers):
                words += ["-H", "Content-Type:"]
            fixed = b"".join(piece for piece in template.body if isinstance(piece, bytes))
            if b"\0" in fixed or len(fixed) > _LONGEST_ARGUMENT:
                feed = f"printf {self._word(template.body, for_printf=True)} | "
            words += ["--data-binary", "@-"] if feed else ["--data-raw", self._word(template.body)]
        url = self._word((self._origin.encode(), *template.target))
        words += ["-g"] * (named and "[" in url) + ["--path-as-is"] * ("/." in url)
        return feed + " ".join([*words, url])

    def _word(self, pieces: Pieces, *, for_printf: bool = False) -> str:
        """One shell word, in printable ASCII."""
        parts: list[bytes | str] = []
        for piece in pieces:
            if not isinstance(piece, Slot):
                parts.append(piece)
            elif piece.name not in self._variables:
                parts.append(ESCAPES[piece.escape](self._values[piece.name]))
            else:
                quoted = piece.escape == "json" and isinstance(self._values[piece.name], str)
                parts += [b'"' * quoted, f'"${piece.name}"', b'"' * quoted]
        word = ""
        for fixed, run in groupby(parts, lambda part: isinstance(part, bytes)):
            joined = b"".join(p if isinstance(p, bytes) else p.encode() for p in run)
            word += _quoted(joined, for_printf) if fixed else joined.decode()
        return word or "''"


def _named(name: str, value: Pieces) -> Pieces:
    return (f"{name}: ".encode(), *value)


def _quoted(data: bytes, for_printf: bool) -> str:
    if not data:
        return ""
    if for_printf:
        return shlex.quote("".join(_character(byte, b"\\%-") for byte in data))
    if all(32 <= byte < 127 for byte in data):
        return shlex.quote(data.decode())
    return "$'" + "".join(_character(byte, b"\\'") for byte in data) + "'"


def _character(byte: int, special: bytes) -> str:
    return chr(byte) if 32 <= byte < 127 and byte not in special else f"\\{byte:03o}"


def _python(key: str | int) -> str:
    simple = isinstance(key, str) and key.isascii() and key.replace("_", "").isalnum()
    return f'"{key}"' if simple else ascii(key)
