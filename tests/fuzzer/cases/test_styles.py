"""Parameters on the wire. The expected text is the style table of OpenAPI 3.1.1."""

import pytest

from rubric.core.case import Inputs
from rubric.core.operation import Operation, Parameter, Response
from rubric.fuzzer.wire import Unsendable, encode, template

VALUES = ("blue", ["blue", "black", "brown"], {"R": 100, "G": 200, "B": 150})
TABLE = {
    ("path", "matrix", False): (
        ";color=blue",
        ";color=blue,black,brown",
        ";color=R,100,G,200,B,150",
    ),
    ("path", "matrix", True): (
        ";color=blue",
        ";color=blue;color=black;color=brown",
        ";R=100;G=200;B=150",
    ),
    ("path", "label", False): (".blue", ".blue,black,brown", ".R,100,G,200,B,150"),
    ("path", "label", True): (".blue", ".blue.black.brown", ".R=100.G=200.B=150"),
    ("path", "simple", False): ("blue", "blue,black,brown", "R,100,G,200,B,150"),
    ("path", "simple", True): ("blue", "blue,black,brown", "R=100,G=200,B=150"),
    ("path", "pipeDelimited", False): ("blue", "blue%7Cblack%7Cbrown", None),
    ("header", "simple", False): ("blue", "blue,black,brown", "R,100,G,200,B,150"),
    ("header", "simple", True): ("blue", "blue,black,brown", "R=100,G=200,B=150"),
    ("header", "spaceDelimited", False): ("blue", "blue black brown", None),
    ("query", "form", False): ("color=blue", "color=blue,black,brown", "color=R,100,G,200,B,150"),
    ("query", "form", True): (
        "color=blue",
        "color=blue&color=black&color=brown",
        "R=100&G=200&B=150",
    ),
    ("query", "spaceDelimited", False): (
        None,
        "color=blue%20black%20brown",
        "color=R%20100%20G%20200%20B%20150",
    ),
    ("query", "pipeDelimited", False): (
        None,
        "color=blue%7Cblack%7Cbrown",
        "color=R%7C100%7CG%7C200%7CB%7C150",
    ),
    ("query", "tabDelimited", False): (None, "color=blue%09black%09brown", None),
    ("query", "deepObject", True): (
        None,
        None,
        "color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150",
    ),
    ("cookie", "form", False): ("color=blue", "color=blue,black,brown", "color=R,100,G,200,B,150"),
    ("cookie", "cookie", True): (
        "color=blue",
        "color=blue; color=black; color=brown",
        "R=100; G=200; B=150",
    ),
}


def operation(location, **more):
    path = "/p/{color}" if location == "path" else "/p"
    return Operation("GET", path, parameters=(Parameter("color", location, True, **more),))


def sent(location, value, **more):
    request = encode(operation(location, **more), Inputs(**{location: {"color": value}}))
    if location in ("path", "query"):
        return request.target[3:]
    return dict(request.headers).get("Cookie" if location == "cookie" else "color")


@pytest.mark.parametrize(("key", "row"), TABLE.items(), ids=str)
def test_style_table(key, row):
    location, style, explode = key
    for value, expected in zip(VALUES, row, strict=True):
        assert expected is None or sent(location, value, style=style, explode=explode) == expected


@pytest.mark.parametrize(
    ("location", "value", "more", "expected"),
    [
        ("path", "a b/c?d#e%f+é", {"style": "simple"}, "a%20b%2Fc%3Fd%23e%25f%2B%C3%A9"),
        ("query", "a b&c=d+e#f", {}, "color=a%20b%26c%3Dd%2Be%23f"),
        ("query", ["a,b", "c"], {"explode": False}, "color=a%2Cb,c"),
        ("query", "a/b:c?%41% &#", {"allow_reserved": True}, "color=a/b:c?%41%25%20%26%23"),
        ("query", [True, None, 1.5], {}, "color=true&color=null&color=1.5"),
        ("query", "", {}, "color="),
        ("query", [], {}, ""),
        ("query", "\ud800", {}, "color=%ED%A0%80"),
        ("query", {"a": {"b": [1]}}, {"style": "deepObject"}, "color%5Ba%5D%5Bb%5D%5B0%5D=1"),
        (
            "query",
            {"a": "b c"},
            {"media_type": "application/json"},
            "color=%7B%22a%22%3A%22b%20c%22%7D",
        ),
        (
            "query",
            {"a": [1, 2]},
            {"style": "querystring", "media_type": "application/x-www-form-urlencoded"},
            "a=1&a=2",
        ),
        ("query", [1], {"style": "querystring", "media_type": "application/json"}, "%5B1%5D"),
        ("header", " a b%é ", {"style": "simple"}, "a b%Ã©"),
        ("header", {"a": 1}, {"media_type": "application/json"}, '{"a":1}'),
        ("cookie", 'a b;"c==', {}, "color=a%20b%3B%22c=="),
        ("cookie", "a%20b", {"style": "cookie"}, "color=a%20b"),
    ],
)
def test_escaping(location, value, more, expected):
    assert sent(location, value, **more) == expected


@pytest.mark.parametrize("value", ["", ".", "..", "/", "a/..", "../a", "..\\a", [], {}, [""]])
def test_a_path_value_never_names_another_resource(value):
    with pytest.raises(Unsendable):
        sent("path", value, style="simple")


@pytest.mark.parametrize("header", [{"a": "b\r\nc: d"}, {"a": "\x00"}, {"a b": "c"}, {"": "c"}])
def test_a_header_never_breaks_the_message(header):
    with pytest.raises(Unsendable):
        encode(Operation("GET", "/"), Inputs(header=header))


def test_framing_headers_are_left_to_the_sender():
    inputs = Inputs(header={"Host": "a", "content-length": 5, "Transfer-Encoding": "chunked"})
    assert encode(Operation("GET", "/"), inputs).headers == (("Accept", "*/*"),)


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("/files/{id}#copy", "/v1/files/7?a=1"),
        ("/files?action=list", "/v1/files?action=list&a=1"),
        ("/my files/é/{id}.json", "/v1/my%20files/%C3%A9/7.json?a=1"),
        ("/files/{id}:run", "/v1/files/7:run?a=1"),
    ],
)
def test_paths_as_authors_write_them(path, target):
    assert encode(Operation("GET", path, "/v1"), Inputs({"id": 7}, {"a": 1})).target == target


def test_accept_prefers_json_and_yields_to_a_case():
    offered = {"200": Response({"text/xml": True, "application/hal+json": True})}
    get = Operation("GET", "/", responses=offered)
    assert encode(get, Inputs()).headers == (("Accept", "application/hal+json"),)
    assert encode(get, Inputs(header={"accept": "a/b"})).headers == (("accept", "a/b"),)


def test_an_id_from_the_server_cannot_add_a_header():
    made = template(Operation("GET", "/"), Inputs(), {("header", "X-Id"): "id"})
    assert dict(made.fill({"id": "1\r\nX: y"}).headers)["X-Id"] == "1%0D%0AX: y"
