"""curl commands, as people type them and as browsers copy them. Nothing in them is run."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from ...core.case import UNSET
from ...core.errors import UsageError
from ...storage.text import read_text
from .recording import FORM, Recording, form, recording

_START = re.compile(r"^[ \t]*(?:[$>%] +|\w+=\$\()?curl(?:\.exe)?(?=\s)", re.MULTILINE)
_PIECE = re.compile(
    r"""(?P<space>[ \t\xa0]+|[\\`][ \t]*\n)|(?P<end>[\n;|&>)]|(?<=\s)\#|\Z)"""
    r"""|'(?P<single>[^']*)'|\$'(?P<ansi>(?:[^'\\]|\\.)*)'|"(?P<double>(?:[^"\\]|\\.)*)\""""
    r"""|\\(?P<escaped>.)|(?P<bare>(?:\$\([^()]*\)|(?!\$')[^\s'"\\;|&>)“”‘’])+)""",
    re.DOTALL,
)
_IN_DOUBLE = re.compile(r"""\\([\\"$`\n])|\$\w+|\$\{[^}]*\}|\$\([^()]*\)""")
_FOR_CMD = re.compile(r"\^[ \t]*\n|\^(.)")
_SHORT = {"X": "request", "H": "header", "d": "data", "F": "form", "G": "get", "I": "head"}
_SHORT_WITH_VALUE = frozenset("XHdFAbcCDeEKmoruUwxTyYz")
_LONG_WITH_VALUE = re.compile(
    r"request|header|data.*|json|form(-string)?|url(-query)?|user(-agent)?|cookie(-jar)?|referer"
    r"|output|write-out|proxy(-user)?|cacert|cert|key|max-time|connect-timeout|retry|resolve"
    r"|oauth2-bearer|aws-sigv4|upload-file|dump-header|range|config|max-redirs"
)


def read_curl(text: str, path: str) -> Iterator[Recording]:
    if re.search(r'curl(\.exe)? +\^"|\^[ \t]*\n', text):  # copied for Windows's cmd
        text = _FOR_CMD.sub(lambda found: found[1] or " ", text)
    position = 0
    while start := _START.search(text, position):
        place = f"{path}, line {text.count(chr(10), 0, start.end()) + 1}"
        words, position = _words(text, start.end(), place)
        yield _request(list(_options(words)), path, place)


def _words(text: str, position: int, place: str) -> tuple[list[str], int]:
    words: list[str] = []
    is_open = False
    while (piece := _PIECE.match(text, position)) and piece.lastgroup != "end":
        position, kind = piece.end(), str(piece.lastgroup)
        if kind != "space":
            words.append((words.pop() if is_open else "") + _meaning(kind, piece[kind]))
        is_open = kind != "space"
    if piece is None:
        is_curly = text[position] in "“”‘’"
        flaw = "curly quotes" if is_curly else "a quote that never ends"
        raise UsageError(f"{place}: the command has {flaw}.", "Write it as a shell would take it.")
    return words, position


def _meaning(kind: str, text: str) -> str:
    if kind == "ansi":
        spelled = text.encode("latin-1", "backslashreplace")
        return codecs.decode(spelled, "unicode_escape", "replace")
    if kind in ("double", "bare"):
        return _IN_DOUBLE.sub(lambda found: found[1].strip("\n") if found[1] else UNSET, text)
    return text


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each by its long name, with its value."""
    rest = iter(words)
    for word in rest:
        if word.startswith("--"):
            yield word[2:], next(rest, "") if _LONG_WITH_VALUE.fullmatch(word[2:]) else ""
        elif not word.startswith("-"):
            yield "url", word
        for at, letter in enumerate(word[1:], 2) if re.match(r"-\w", word) else ():
            takes_value = letter in _SHORT_WITH_VALUE
            yield _SHORT.get(letter, letter), word[at:] or next(rest, "") if takes_value else ""
            if takes_value:
                break


def _request(options: list[tuple[str, str]], path: str, place: str) -> Recording:
    def given(*names: str) -> list[str]:
        return [text for name, text in options if name in names]

    urls = sorted(given("url"), key=lambda text: "/" not in text)
    if not urls:
        raise UsageError(f"{place}: the command has no URL.", "End a line that goes on with \\.")
    data = [_data(name, text, path, place) for name, text in options if re.match("data|json", name)]
    body, queries = "&".join(data), given("url-query")
    media_type = "application/json" if given("json") or body.lstrip()[:1] in ("{", "[") else FORM
    if body.lstrip()[:1] in ("{", "["):
        body = re.sub(rf"(?<=[:,\[])\s*{UNSET}", f'"{UNSET}"', body)
    if parts := [text.partition("=") for text in given("form", "form-string")]:
        fields = ((name, UNSET if text[:1] in ("@", "<") else text) for name, _, text in parts)
        body, media_type = form(fields, multipart=True)
    if given("get"):
        body, queries = "", [*queries, body]
    url = urls[0] + "".join(f"&{text}" for text in queries if text)
    url = url if "?" in urls[0] else url.replace("&", "?", 1)
    method = [*given("request"), "HEAD" if given("head") else "POST" if body else "GET"][0]
    headers = (text.partition(":")[::2] for text in given("header"))
    return recording(path, method, url, headers, body, media_type)


def _data(option: str, text: str, path: str, place: str) -> str:
    if option == "data-urlencode":
        name, sign, value = text.partition("=")
        return f"{name}={quote(value)}" if sign else quote(text)
    if option == "data-raw" or not text.startswith("@"):
        return text
    folder = Path(path).resolve().parent
    if not (file := (folder / text[1:]).resolve()).is_relative_to(folder) or not file.is_file():
        raise UsageError(
            f"{place}: its body is not in a file beside or below {path}.",
            "Move that file there, or put the body in the command.",
        )
    return read_text(file)
