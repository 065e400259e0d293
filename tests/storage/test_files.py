import os
import stat
import subprocess
from pathlib import Path

import pytest

from rubric.core.errors import StoreError
from rubric.storage.files import check_writable, state_dir, write_atomic


def test_a_private_file_is_owner_only_before_it_holds_anything(monkeypatch):
    modes = []
    monkeypatch.setattr(os, "fsync", lambda file: modes.append(os.fstat(file).st_mode))
    Path("auth.json").write_text("open to all")
    write_atomic("auth.json", "secret", private=True)
    assert [stat.S_IMODE(mode) for mode in (*modes, os.stat("auth.json").st_mode)] == [0o600] * 2


def test_a_failed_write_leaves_the_old_file_and_nothing_else(monkeypatch):
    def full_disk(file):
        raise OSError(28, "No space left on device")

    write_atomic("report.json", "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(StoreError, match="No space left"):
        write_atomic("report.json", "new")
    assert (os.listdir(), Path("report.json").read_text()) == (["report.json"], "old")


def test_a_link_and_a_pipe_are_written_through_and_not_replaced():
    Path("latest").symlink_to("real")
    write_atomic("latest", "é")
    assert (Path("latest").is_symlink(), Path("real").read_bytes()) == (True, "é".encode())

    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomic("pipe", b"data")
        assert reader.read() == b"data"


@pytest.mark.parametrize("path", ["missing/a.json", "folder", "new/", "file/a.json", "x" * 300])
def test_an_unwritable_path_is_refused_early(path):
    Path("folder").mkdir()
    Path("file").touch()
    with pytest.raises(StoreError, match="Cannot write"):
        check_writable(path)


def test_checking_leaves_nothing_behind():
    check_writable("report.json")
    assert os.listdir() == []


def test_git_ignores_the_state_folder():
    subprocess.run(["git", "init", "-q"], check=True)
    (state_dir() / "auth.json").touch()
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""
