"""Writes other than create, update and delete: actions, filters, GETs that write, and settings."""

from support.tiny import FLAG, NUMBER, TEXT, fields

from .shapes import Refusal, array, query, wrapped

DONE = 200, {"ok": True}
STATE = {**TEXT, "enum": ["open", "archived"]}


def add_action(resource):
    noun, name, key = resource.kind.noun, resource.parameter, resource.key_schema

    def archive(call, keys):
        for row in [resource.find(call, given) for given in keys]:
            row["state"] = "archived"
        return DONE

    path, handler, body = {
        "path": (resource.item, lambda call: archive(call, [None]), None),
        "body": (
            resource.path,
            lambda call, body: archive(call, [body[name]]),
            fields(name, **{name: key}),
        ),
        "body list": (
            resource.path,
            lambda call, body: archive(call, body[f"{name}s"]),
            fields(f"{name}s", **{f"{name}s": array(key)}),
        ),
    }[resource.kind.action]
    resource.add(f"POST {path}/archive", handler, f"Archive a {noun}", body)


def add_filtered_write(resource):
    method, _, required = resource.kind.filtered.partition(" ")
    filters = [query("state", STATE, bool(required)), query("name", TEXT)]

    def write(call, body=None):
        wanted = {name: call.query[name] for name in ("state", "name") if name in call.query}
        if required and "state" not in wanted:
            raise Refusal(400, "state is required")
        for row in [row for row in resource.visible(call) if wanted.items() <= row.items()]:
            if method == "DELETE":
                resource.remove(row)
            else:
                row.update(body)
        return DONE

    verb, body = ("Delete", None) if method == "DELETE" else ("Update", fields(text=TEXT))
    summary = f"{verb} the {resource.plural} that match"
    resource.add(f"{method} {resource.path}", write, summary, body, parameters=filters)


def add_writing_get(resource):
    noun, name, style = resource.kind.noun, resource.parameter, resource.kind.writing_get

    def delete(call):
        resource.remove(resource.find(call, call.query.get(name, "") if style == "query" else None))
        return DONE

    def close(call):
        resource.find(call)["state"] = "archived"
        return DONE

    def wipe(call):
        resource.table.rows.clear()
        return DONE

    if style == "path":
        resource.add(f"GET {resource.item}/delete", delete, "")
    elif style == "query":
        parameters = [query(name, resource.key_schema, True)]
        resource.add(f"GET {resource.path}/remove", delete, "", parameters=parameters)
    elif style == "described":
        resource.add(f"GET {resource.item}/done", close, f"Marks the {noun} as archived")
    else:
        resource.add("GET /resetDatabase", wipe, "")


def add_setting(server, setting):
    values = {"label": "Chosen by a person", "retention_days": 45, "enabled": True}
    known = {"label": TEXT, "retention_days": NUMBER, "enabled": FLAG}
    if setting.get == "partial":
        values["password"], known["password"] = "chosen-by-a-person", {**TEXT, "writeOnly": True}
    server.watch(f"setting {setting.path}", values)

    def read(call):
        shown = {name: value for name, value in values.items() if name != "password"}
        shown |= {"server_time": server.now()} if setting.clock else {}
        return 200, wrapped("data" if setting.get == "wrapped" else "", "", shown)

    def write(call, body):
        values.update(dict.fromkeys(values) | body if setting.method == "PUT" else body)
        return read(call) if setting.get else DONE

    noun = setting.path.rpartition("/")[2]
    if setting.get:
        server.add(f"GET {setting.path}", read, f"Get the {noun}")
    body = fields(*["label"] * setting.required, **known)
    server.add(f"{setting.method} {setting.path}", write, f"Update the {noun}", body)


def add_switch(server, style):
    values = {"enabled": False}
    server.watch("setting /maintenance", values)

    def turn(enabled):
        values["enabled"] = enabled
        return DONE

    server.add("GET /maintenance", lambda call: (200, dict(values)), "Get maintenance mode")
    if style == "path":
        server.add("POST /maintenance/enable", lambda call: turn(True), "Turn maintenance mode on")
    else:
        body = fields("enabled", enabled=FLAG)
        server.add(
            "POST /maintenance", lambda call, body: turn(**body), "Set maintenance mode", body
        )
