"""A compiled template gives the very bytes that encoding its filled request gives."""

import pytest

from rubric.core.target import Credentials, Target
from rubric.core.template import Slot, Template
from rubric.engine.http.message import address
from rubric.engine.http.socket import SocketNetwork
from rubric.engine.load.packer import Packer

ID, NAME = Slot("id", "url"), Slot("name", "json")
CREDENTIALS = Credentials((("X-Key", "100%b"),), (("key", "k"),), (("session", "s"),))
TEMPLATES = [
    Template("GET", (b"/plain%20",)),
    Template("DELETE", (b"/a%2F/", ID, b"?key=", ID, b"&q=", Slot("name", "json_url"))),
    Template("PUT", (b"/a/", ID), body=(b'{"p":"5%d"}',)),
    Template("POST", (b"/a",), body=(b'{"p":"5%","a":', NAME, b',"b":', NAME, b"}")),
    Template("PUT", (b"/a/", ID), body=(b"<a>", Slot("name", "xml"), b"</a>")),
    Template("GET", (b"/a",), (("X-Id", (Slot("id", "raw"),)), ("Cookie", (b"c=", ID)))),
    Template("GET", (b"/a",), (("X-Key", (ID,)), ("A", (b"50%",)))),
]


@pytest.mark.anyio
@pytest.mark.parametrize("template", TEMPLATES)
async def test_compiled_and_plain_encoding_agree(template):
    fill = Packer(SocketNetwork(Target("http://api.invalid", credentials=CREDENTIALS))).compile(
        template
    )
    for value in (7, -1, True, "plain-1_2.~", "a/b c%b", 'é"\\<\r\n\r\n', "\ud800", "x\n", 2**70):
        values = {"id": value, "name": value}
        assert fill(values) == bytes(address(template.fill(values), "api.invalid", CREDENTIALS))


@pytest.mark.parametrize(
    ("escape", "value", "expected"),
    [
        ("url", -5, b"-5"),
        ("url", True, b"true"),
        ("url", "9f-2c", b"9f-2c"),
        ("url", "é/ 1", b"%C3%A9%2F%201"),
        ("segments", "shelves/a b", b"shelves/a%20b"),
        ("segments", "shelves/../a", b"shelves%2F..%2Fa"),
        ("segments", "shelves/", b"shelves%2F"),
        ("json", 'é"', b'"\\u00e9\\""'),
    ],
)
def test_escapes(escape, value, expected):
    assert Template("GET", (), body=(Slot("id", escape),)).fill({"id": value}).body == expected
