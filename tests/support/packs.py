"""Packs for tests, made with the commands that a user would type."""

import zipfile
from pathlib import Path

from support.cli import rubric

SHELL_RUBRIC = "criteria: [{id: marks, type: shell, cmd: 'touch ran'}]"
JUDGED_RUBRIC = "criteria: [{id: polite, type: llm_judge, prompt: 'Is it polite?'}]"


def ok(*args):
    result = rubric(*args)
    assert result.code == 0, result.text
    return result.out


def refused(*args):
    """The message of a command that could not run."""
    result = rubric(*args)
    assert result.code == 2, result.text
    return result.err


def source(files=None, name="acme/replies"):
    """The folder that `pack init` makes, with `files` added."""
    ok("pack", "init", name)
    folder = Path(name.rpartition("/")[2])
    for path, text in (files or {}).items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return folder


def built(folder, signer=None, output="built.rlpack"):
    ok("pack", "build", folder, "-o", output)
    if signer:
        if not Path(f"{signer}.key").exists():
            ok("pack", "keygen", signer)
        ok("pack", "sign", output, "--key", f"{signer}.key")
    return Path(output)


def entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, changes):
    """Replaces or adds entries, and removes those given as None."""
    content = entries(path) | changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in content.items():
            if data is not None:
                archive.writestr(name, data)
