"""An API whose crashes all have one text, and are chosen by the test."""

from .tiny import TEXT, Tiny, fields


def empty(name):
    return lambda body: body.get(name) == ""


def holds(name, character):
    return lambda body: isinstance(body.get(name), str) and character in body[name]


def data_holds(text):
    return lambda body: text in ascii(body.get("data"))


def crashing(**faults):
    """`POST /NAME/check` for each keyword, which gives 500 when one of its conditions holds."""
    api = Tiny()
    for name, conditions in faults.items():

        def check(call, conditions=conditions):
            if any(condition(call.body) for condition in conditions):
                return 500, {"error": "internal error"}
            return 200, {}

        body = fields("title", "note", tag=TEXT, data={"type": "object"})
        api.route(f"POST /{name}/check", body)(check)
    return api


# What the files in fuzz/format1 were written for.
def as_released():
    return crashing(
        moved=[empty("note")],
        changed=[holds("note", "\0")],
        shared=[empty("title"), empty("note"), holds("note", "\ud800")],
    )
