"""`rubric pack`."""

import typer

from ..groups import help_if_bare
from . import authoring, running, sharing

app = typer.Typer(
    help="""Build, sign, share and run packs of rubrics.

    A PACK is a folder, a .rlpack file, a pulled pack's name or reference, or rubric/http-api.
    """,
    callback=help_if_bare,
    invoke_without_command=True,
    rich_markup_mode=None,
)
for _command in (
    authoring.init,
    authoring.build,
    authoring.validate,
    running.test,
    authoring.keygen,
    authoring.sign,
    sharing.push,
    sharing.pull,
    running.run,
):
    app.command()(_command)
