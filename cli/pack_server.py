"""The `rubric pack` commands that act on the workspace of a `rubric serve`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..core.errors import UsageError, needs_extra

if TYPE_CHECKING:
    from ..packs.credentials import EnvironmentKey
    from ..packs.reference import Reference
    from ..packs.workspace import Workspace
    from ..rules.scoring import Verdict

app = typer.Typer(rich_markup_mode=None)

Name = Annotated[
    str, typer.Argument(metavar="NAME", help="ORG/NAME, with or without HOST/ before it.")
]
Registry = Annotated[
    str | None, typer.Option(metavar="HOST", help="The server. Default: RUBRIC_REGISTRY.")
]
Visibility = Literal["private", "public"]


@app.command()
def create(
    name: Name,
    visibility: Annotated[
        Visibility, typer.Option(help="Public: anyone can pull what is published.")
    ] = "private",
    description: Annotated[str, typer.Option(metavar="TEXT", help="For the catalogue.")] = "",
    registry: Registry = None,
) -> None:
    """Make an empty pack on the server."""
    from .console import say

    server, pack = _locate(name, registry)
    body = {"name": pack.name, "visibility": visibility, "description": description}
    server.call("POST", "packs", body)
    say(f"Created {pack.name}, {visibility}")
    say(f"Next: rubric pack push FOLDER {pack.address}/{pack.name}")


@app.command()
def vet(name: Name, registry: Registry = None) -> None:
    """Have the server check a pushed version.

    It is NAME:TAG, NAME@DIGEST, or else the one that was pushed last. Exits 1 if it fails.
    """
    from .console import say

    server, pack = _locate(name, registry)
    result = server.call("POST", f"packs/{pack.name}/vet", reference=pack.digest or pack.tag or "")
    for check in result["checks"]:
        mark, colour = ("pass", "green") if check["passed"] else ("FAIL", "red")
        say(f"{mark}  {check['name']}: {check['detail']}", colour)
    vetted = f"{pack.name}@{result['digest']}"
    say(f"{vetted} {'passed' if result['passed'] else 'failed'} its vetting")
    if result["passed"]:
        say(f"Next: rubric pack publish {pack.address}/{vetted} --reason TEXT")
    raise typer.Exit(0 if result["passed"] else 1)


@app.command()
def publish(
    name: Annotated[str, typer.Argument(metavar="NAME@DIGEST", help="A vetted version.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. Whoever sees it reads this.")],
    registry: Registry = None,
) -> None:
    """Release a vetted version to all who see the pack."""
    from .console import say

    server, path, shown = _version(name, registry)
    if not reason.strip():
        raise UsageError("--reason is empty.", "Say what this version changes.")
    server.call("PUT", path, {"reason": " ".join(reason.split())})
    say(f"Published {shown}")


@app.command()
def withdraw(
    name: Annotated[str, typer.Argument(metavar="NAME@DIGEST", help="A published version.")],
    registry: Registry = None,
) -> None:
    """Take a published version back."""
    from .console import say

    server, path, shown = _version(name, registry)
    server.call("DELETE", path)
    say(f"Withdrew {shown}")


@app.command("visibility")
def set_visibility(name: Name, visibility: Visibility, registry: Registry = None) -> None:
    """Make a pack private or public."""
    from .console import say

    server, pack = _locate(name, registry)
    server.call("PATCH", f"packs/{pack.name}", {"visibility": visibility})
    say(f"{pack.name} is {visibility}")


@app.command()
def invite(
    name: Name,
    guest: Annotated[str, typer.Argument(help="ORG, or MEMBER@ORG.")],
    end: Annotated[bool, typer.Option("--end", help="End the invitation.")] = False,
    registry: Registry = None,
) -> None:
    """Let another organisation use a private pack."""
    from urllib.parse import quote

    from .console import say

    server, pack = _locate(name, registry)
    if not guest[:1].isalnum():  # in a path, `..` would name the pack itself
        raise UsageError(f"{guest!r} is no guest.", "Give ORG, or MEMBER@ORG.")
    if end:
        server.call("DELETE", f"packs/{pack.name}/guests/{quote(guest, safe='@')}")
    else:
        server.call("POST", f"packs/{pack.name}/guests", {"guest": guest})
    say(f"{guest} is {'no longer ' if end else ''}invited to {pack.name}")


@app.command()
def search(
    words: Annotated[list[str] | None, typer.Argument(help="In a name or description.")] = None,
    registry: Registry = None,
) -> None:
    """List the server's public packs."""
    from .console import say

    with needs_extra("packs", "A pack registry"):
        from ..packs.workspace import Workspace, address_of

    key = environment_key()
    server = Workspace(address_of(registry, key), key)
    found = server.call("GET", "catalogue", q=" ".join(words or ()))
    for pack in found:
        say(f"{server.address}/{pack['name']}  {pack['description']}".strip())
    if not found:
        say("No public pack matches.")


def decide_on_server(name: str, registry: str | None, output: str, context: Any) -> "Verdict":
    from ..rules.model import Outcome
    from ..rules.scoring import RuleVerdict, Verdict

    server, pack = _locate(name, registry)
    pack_id = str(pack).removeprefix(f"{pack.address}/")
    answer = server.call(
        "POST", "verify", {"pack_id": pack_id, "output": output, "context": context}
    )
    results = tuple(
        RuleVerdict(
            it["id"],
            it["name"],
            Outcome(it["outcome"]),
            it["evidence"],
            it["hint"],
            it["weight"],
            it["required"],
        )
        for it in answer["results"]
    )
    marks = answer["passed"], answer["score"], answer["threshold"], answer["decision"]
    return Verdict(answer["pack_id"], *marks, results)


def environment_key() -> "EnvironmentKey":
    from ..packs.credentials import EnvironmentKey
    from .settings import load_settings

    settings = load_settings(only=("registry", "registry_key")).settings
    return EnvironmentKey(settings.registry_key, settings.registry)


def _locate(name: str, registry: str | None) -> tuple["Workspace", "Reference"]:
    with needs_extra("packs", "A pack registry"):
        from ..packs.workspace import locate
    return locate(name, registry, environment_key())


def _version(name: str, registry: str | None) -> tuple["Workspace", str, str]:
    server, pack = _locate(name, registry)
    if not pack.digest:
        raise UsageError(
            "A tag can move, so this takes a digest: NAME@sha256:DIGEST.",
            "`rubric pack vet` prints it.",
        )
    return server, f"packs/{pack.name}/published/{pack.digest}", f"{pack.name}@{pack.digest}"
