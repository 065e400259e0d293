"""`rubric pack`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..core.errors import RubricError, UsageError, needs_extra
from . import pack_server
from .flags import AllowCode, ContextFile, help_if_bare
from .pack_server import Registry, decide_on_server, environment_key

if TYPE_CHECKING:
    from ..packs.format.model import Pack
    from ..rules.graders import Autograder

app = typer.Typer(
    help="""Build, sign, share and run packs of rubrics.

    A PACK is a folder, a .rlpack file, a pulled pack's name or reference, or rubric/http-api.
    """,
    callback=help_if_bare,
    invoke_without_command=True,
    rich_markup_mode=None,
)
app.add_typer(pack_server.app)

PackName = Annotated[
    str, typer.Argument(metavar="PACK", help="A folder, a .rlpack file, or a pack's name.")
]
TrustedKeys = Annotated[
    list[Path] | None,
    typer.Option(
        "--key",
        metavar="FILE",
        help="Refuse a pack that this public key has not signed. With several, one is enough.",
    ),
]
Provider = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who judges: groq, openai or anthropic.")
]


@app.command()
def init(
    name: Annotated[str, typer.Argument(help="The pack's name, such as acme/support-replies.")],
    folder: Annotated[
        Path | None, typer.Argument(help="Where to put it. Default: the name's last part.")
    ] = None,
) -> None:
    """Start a pack, with one rubric and its test cases."""
    from ..packs.authoring import start
    from .console import say

    folder = folder or Path(name.rpartition("/")[2])
    for path in start(name, folder):
        say(f"Wrote {path}")
    say(f"Next: rubric pack test {folder}")


@app.command()
def build(
    folder: Annotated[Path, typer.Argument(help="The pack's folder.")] = Path(),
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Default: NAME-VERSION.rlpack."),
    ] = None,
) -> None:
    """Turn a folder into a .rlpack file, reproducibly."""
    from ..packs import authoring
    from ..packs.format.files import read_folder, to_bytes
    from ..packs.format.model import PackError, sha256
    from ..storage.files import write_atomic
    from .console import say

    pack = read_folder(folder)
    authoring.validate(pack)
    output = output or Path(
        f"{pack.manifest.name.rpartition('/')[2]}-{pack.manifest.version}.rlpack"
    )
    if output.suffix.lower() != ".rlpack":
        raise PackError(f"{output} is no name for a pack.", "Give one that ends in .rlpack.")
    archive = to_bytes(pack)
    write_atomic(output, archive)
    say(f"Built {pack.label} as {output}")
    say(f"  {sha256(archive)}")


@app.command()
def validate(name: PackName = ".", key: TrustedKeys = None) -> None:
    """Check hashes, signatures and rubrics. Runs nothing."""
    from ..packs import authoring
    from ..packs.find import find_pack
    from .console import say

    trusted = authoring.key_ids(key or [])
    pack = find_pack(name)
    authoring.require_signer(pack, trusted)
    authoring.validate(pack)
    say(f"{pack.label} is valid", "green")
    _describe(pack, trusted)


@app.command()
def test(name: PackName = ".", allow_code: AllowCode = False, provider: Provider = None) -> None:
    """Run a pack's test cases. Exits 1 if one fails."""
    from ..core.text import counted
    from ..packs.find import find_pack
    from ..packs.format.contents import run_cases
    from ..packs.format.model import TESTS, PackError
    from ..reports.terminal.layout import hanging, span
    from .console import make_console, say

    pack = find_pack(name)
    console = make_console()
    passed = total = 0
    for result in run_cases(pack, allow_code, _judge(pack, provider)):
        total += 1
        passed += result.problem is None
        mark = span("FAIL  ", "bold red") if result.problem else span("pass  ", "green")
        lines = hanging(console, mark, result.name)
        if result.problem:
            evidence = [f"{it.id}: {it.evidence}" for it in result.verdict.failures]
            for text in [f"{result.place}: {result.problem}", *evidence]:
                lines += hanging(console, " " * len(mark), text)
        console.print(*lines, sep="\n", soft_wrap=True)
    if not total:
        raise PackError(f"{pack.label} has no test case.", f"Put a file of `cases` in {TESTS}.")
    say(
        f"\n{pack.label}: {passed} of {counted(total, 'case')} passed",
        "green" if passed == total else "red",
    )
    raise typer.Exit(0 if passed == total else 1)


@app.command()
def keygen(
    name: Annotated[Path, typer.Argument(help="Writes NAME.key and NAME.pub.")] = Path("signing"),
) -> None:
    """Make an Ed25519 key pair."""
    from ..packs.authoring import key_ids, make_keys
    from .console import say

    private, public = make_keys(name)
    say(f"Made key {_short(key_ids([public])[0])}")
    say(f"  {private} signs. Keep it secret, and out of version control")
    say(f"  {public} verifies. Give it to those who pull your packs")


@app.command()
def sign(
    file: Annotated[Path, typer.Argument(help="A .rlpack file, which gains the signature.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The private key.")],
) -> None:
    """Add an Ed25519 signature to a built pack."""
    from ..packs.format.files import from_bytes, read_archive, to_bytes
    from ..packs.format.model import PackError
    from ..storage.files import write_atomic
    from .console import say

    with needs_extra("packs", "Signing"):
        from ..packs.format import signing

    if file.is_dir():
        raise PackError(f"{file} is a folder.", "Sign the file that `rubric pack build` makes.")
    signed = signing.sign(from_bytes(read_archive(file), str(file)), key)
    write_atomic(file, to_bytes(signed))
    say(f"{file} is signed by key {' and '.join(map(_short, signed.signatures))}")


@app.command()
def push(
    name: PackName,
    reference: Annotated[
        str, typer.Argument(help="HOST/NAME:TAG. With no tag, the pack's version.")
    ],
) -> None:
    """Upload a pack to an OCI registry."""
    from ..packs.find import find_pack
    from .console import say

    with needs_extra("packs", "A pack registry"):
        from ..packs import sharing

    pack = find_pack(name)
    pushed = sharing.push(pack, reference, environment_key())
    say(f"Pushed {pack.label}, {'signed' if pack.signatures else 'not signed'}")
    say(f"  {pushed}")


@app.command()
def pull(
    reference: Annotated[
        str | None,
        typer.Argument(
            help="HOST/NAME:TAG or HOST/NAME@sha256:DIGEST. Default: all in rubric.lock."
        ),
    ] = None,
    key: TrustedKeys = None,
    update: Annotated[
        bool, typer.Option("--update", help="Follow the tag, and move the pin in rubric.lock.")
    ] = False,
) -> None:
    """Fetch and verify a pack, and pin it in rubric.lock."""
    from ..packs.authoring import key_ids
    from ..packs.lock import LOCK, read_lock
    from ..packs.reference import parse_reference
    from .console import say

    with needs_extra("packs", "A pack registry"):
        from ..packs import sharing

    wanted = [reference] if reference else list(read_lock())
    if not wanted:
        raise UsageError(
            f"There is no {LOCK} here, or it pins no pack.",
            "Name one: rubric pack pull HOST/NAME:TAG",
        )
    trusted = key_ids(key or [])
    for each in map(parse_reference, wanted):
        pulled = sharing.pull(each, environment_key(), trusted, update)
        follow = " (--update follows the tag)" if pulled.was_pinned and not each.digest else ""
        say(f"Pulled {pulled.pack.label} from {each}")
        state = "Already pinned" if pulled.was_pinned else "Pinned"
        say(f"  {state} in {LOCK} at {pulled.pin.digest}{follow}")
        _describe(pulled.pack, trusted)


@app.command()
def run(
    name: PackName,
    file: Annotated[str, typer.Argument(help="The output to check; - is standard input.")],
    context: ContextFile = None,
    allow_code: AllowCode = False,
    provider: Provider = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdict as JSON.")] = False,
    remote: Annotated[
        bool, typer.Option("--remote", help="Have the server decide, with its vetted pack.")
    ] = False,
    registry: Registry = None,
) -> None:
    """Decide on one output, as POST /v1/verify would.

    Exits 0 for allow, and 1 for approval or deny. To check an API's responses with a pack, use
    `rubric run URL --rules PACK`.
    """
    from ..packs.find import find_pack
    from ..packs.format.contents import gate_of
    from ..reports.terminal.rule_verdict import print_verdict
    from ..rules.packs.refund import REFUND_GATE
    from ..rules.scoring import unanswered
    from ..runs.check import read_context, read_output
    from .console import make_console

    gate, judge, remote = REFUND_GATE, None, remote or bool(registry)
    if name != REFUND_GATE.name and not remote:
        pack = find_pack(name)
        gate, judge = gate_of(pack, allow_code), _judge(pack, provider)
    output, data = read_output(file), context and read_context(context)
    if remote:
        verdict = decide_on_server(name, registry, output, data)
    else:
        verdict = gate.check(output, context=data, judge=judge)
    if as_json:
        typer.echo(json.dumps(verdict.to_dict(), indent=2))
    else:
        print_verdict(verdict, "standard input" if file == "-" else file, make_console())
    if not verdict.passed and all(map(unanswered, verdict.failures)):
        silent = verdict.failures[0]
        raise RubricError(f"Criterion {silent.id!r} could not be checked, as {silent.evidence}")
    raise typer.Exit(0 if verdict.passed else 1)


def _short(key_id: str) -> str:
    return key_id[:16]


def _describe(pack: "Pack", trusted: list[str]) -> None:
    from ..core.text import counted
    from ..packs.format.contents import code_ids, ids_of, read_cases, rubric_data
    from .console import say, warn

    rubrics = rubric_data(pack)
    counts = {
        "rubric": len(rubrics),
        "rule": len(ids_of(rubrics)),
        "test case": len(read_cases(pack)),
    }
    say("  " + ", ".join(counted(count, noun) for noun, count in counts.items()))
    for key_id in pack.signatures:
        trust = ", which you trust" if key_id in trusted else ""
        say(f"  Signed by key {_short(key_id)}{trust}")
    if pack.signatures and not trusted:
        say("  Anyone can sign a pack: --key FILE checks who did")
    if not pack.signatures:
        say("  Not signed")
    if code := code_ids(rubrics):
        warn(f"It has code in {', '.join(code)}, and runs only with --allow-code.")


def _judge(pack: "Pack", provider: str | None) -> "Autograder | None":
    """A pack with no judge works whatever the LLM settings are, so it does not read them."""
    from ..packs.format.contents import ids_of, rubric_data

    judged = ids_of(rubric_data(pack), "llm_judge")
    if not judged:
        return None
    from ..core.redaction import Redactor
    from ..llm import open_llm
    from ..runs.assist.grader import JUDGE_BUDGET, judge_for
    from .settings import llm_options

    llm = open_llm(llm_options(provider, sends="each output, redacted"), Redactor(), JUDGE_BUDGET)
    if llm is None:
        raise UsageError(
            f"{pack.label} needs an LLM to judge {', '.join(judged)}.",
            "Set LLM_PROVIDER and its key, or pass --provider.",
        )
    return judge_for(llm)
