"""Text as a reader sees it, whatever the markup and the code points that spell it.

Every form keeps the text's lines, so that evidence can name one.
"""

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ..core.case import ABSENT
from .names import parse_json, unfenced

BLOCK_END = "\u2029"  # ends a paragraph, a heading or an item in the text as it is shown

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
# Besides the format characters: joiners, fillers, variation selectors, and lines through a letter.
_UNSEEN = re.compile(
    "[\u0332-\u0338\u034f\u115f\u1160\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# An em dash is left out: it parts words, where these join them.
_LOOKALIKES = dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
_LOOKALIKES |= dict.fromkeys("\u2018\u2019\u02bc", "'") | dict.fromkeys("\u201c\u201d", '"')

_MARKUP = re.compile(r"[*~`<\\&]|\][(\[]|(?<![^\W_])_|^ {0,3}>", re.MULTILINE)
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_TAG = re.compile(r"</?([A-Za-z][A-Za-z0-9]*+)[^<>]*+>")
_BLOCK_TAGS = re.compile(r"(?i)hr|p|div|li|t[dhr]|d[dt]|h[1-6]|blockquote|pre|section")


def readings(text: str) -> Iterator[str]:
    """The text as it is written, and then as it is shown, where markup makes that differ.

    Both count, since nobody knows here whether the text will be rendered.
    """
    yield plain(text)
    if not _MARKUP.search(text):
        return
    if parse_json(unfenced(text)) is ABSENT:
        yield plain(_rendered(text))
    else:
        yield plain(_JSON_STRING.sub(_shown_string, text))


def plain(text: str) -> str:
    """One spelling for characters that read alike, and none for those that cannot be seen."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _NOT_ASCII.sub(lambda it: _character(it[0]), text))


def caseless(text: str) -> str:
    return text.casefold().replace("i\u0307", "i")  # the Turkish capital folds to two characters


def without_comments(text: str) -> str:
    return _COMMENT.sub(_line_ends, text)


@lru_cache(maxsize=4096)
def _character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or _UNSEEN.match(character):
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    if unicodedata.decomposition(character).startswith(("<super>", "<sub>", "<fraction>")):
        return character  # a footnote's number or a trade mark is no part of the word before it
    return unicodedata.normalize("NFKC", character)


def _shown_string(literal: re.Match[str]) -> str:
    if not _MARKUP.search(literal[0]):
        return literal[0]
    value = parse_json(literal[0])
    shown = _rendered(value) if isinstance(value, str) else literal[0]
    return '"' + shown.replace("\n", " ") + '"'


@lru_cache(maxsize=1)
def _markdown() -> Any:
    from markdown_it import MarkdownIt

    # Indented text is more often HTML or a quoted reply than code.
    return MarkdownIt().enable("strikethrough").disable("code")


def _rendered(text: str) -> str:
    pieces = []
    line = 0
    for block in _markdown().parse(text):
        if not block.content:
            continue
        if block.type == "inline":
            shown = "".join(map(_shown_inline, block.children))
        elif block.type == "html_block":
            shown = _without_tags(block.content)
        else:
            shown = "\n" + block.content  # a fence, whose first line is not part of it
        gap = max(0, block.map[0] - line)
        pieces += ["\n" * gap, shown, BLOCK_END]
        line += gap + shown.count("\n")
    return "".join(pieces)


def _shown_inline(token: Any) -> str:
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    return _without_tags(token.content) if token.type == "html_inline" else str(token.content)


def _without_tags(markup: str) -> str:
    def remains(tag: re.Match[str]) -> str:
        if _BLOCK_TAGS.fullmatch(tag[1]):
            return BLOCK_END + _line_ends(tag)
        return _line_ends(tag) or (" " if tag[1].lower() == "br" else "")

    return html.unescape(_TAG.sub(remains, without_comments(markup)))


def _line_ends(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")
