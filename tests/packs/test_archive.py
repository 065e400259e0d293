import json
import os
import random
import shutil
import stat
import struct
import tracemalloc
import zipfile
from pathlib import Path

import pytest

from rubric.packs.format.files import from_bytes
from rubric.packs.format.model import PackError, sha256
from support.packs import built, entries, ok, refused, rewrite, source

FORMAT_1 = Path(__file__).parent / "format1"
RUBRIC = "rubrics/replies.yaml"


def test_two_builds_are_the_same_bytes_whatever_the_checkout():
    folder = source()
    first = built(folder).read_bytes()
    other = Path(shutil.copytree(folder, "elsewhere"))
    for path in other.rglob("*.yaml"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        path.chmod(0o755)
        os.utime(path, (10**9, 10**9))
    for litter in (".env", "signing.key", "rubrics/.DS_Store", "rubrics/replies.yaml~"):
        (other / litter).write_text("stays out")
    assert built(other).read_bytes() == first


def test_a_format_1_pack_opens_and_builds_to_the_same_bytes():
    pack = FORMAT_1 / "replies.rlpack"
    assert "which you trust" in ok("pack", "validate", pack, "--key", FORMAT_1 / "publisher.pub")
    assert "3 of 3 cases passed" in ok("pack", "test", pack)
    with zipfile.ZipFile(pack) as archive:
        archive.extractall("unpacked")
    Path("unpacked/pack.yaml").write_text("name: acme/replies\nversion: 0.1.0")
    assert (
        sha256(built("unpacked").read_bytes())
        == "sha256:dc8742631d09ee1bf0f7c30b2e36d444e50e68fd729f51f41a136f0f9a8aae3f"
    )


def test_a_format_1_lock_opens():
    shutil.copy(FORMAT_1 / "rubric.lock", ".")
    assert "rubric pack pull" in refused("pack", "test", "acme/replies")
    archive = (FORMAT_1 / "replies.rlpack").read_bytes()
    Path(".rubric/packs").mkdir(parents=True)
    Path(f".rubric/packs/{sha256(archive)[7:]}.rlpack").write_bytes(archive)
    assert "3 of 3" in ok("pack", "test", "registry.example.invalid/acme/replies:0.1.0")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({RUBRIC: "criteria: []"}, f"was altered: {RUBRIC} does not match"),
        ({RUBRIC: None}, f"was altered: {RUBRIC} is missing"),
        ({"rubrics/more.yaml": "x"}, "was altered: rubrics/more.yaml"),
        ({"manifest.json": None}, "has no manifest.json"),
        ({"manifest.json": "[" * 100_000}, "is not JSON"),
        ({"manifest.json": "[]"}, "is damaged"),
        ({"manifest.json": '{"format_version": 2, "new": 1}'}, "Upgrade Rubric"),
        ({"signatures/x.json": "{}"}, "A signature in"),
        ({"../outside": "x"}, "outside the pack"),
        ({"rubrics/../../outside": "x"}, "outside the pack"),
        ({"/outside": "x"}, "outside the pack"),
        ({"..\\outside": "x"}, "outside the pack"),
        ({"C:outside": "x"}, "outside the pack"),
        ({RUBRIC.upper(): "x"}, "two entries"),
        ({f"files/{n}": "" for n in range(254)}, "limit of 256 entries"),
        ({"files/big": bytes((8 << 20) + 1)}, "limit of 8 MB"),
        ({f"files/{n}": bytes(8 << 20) for n in range(4)}, "limit of 32 MB"),
    ],
)
def test_a_bad_pack_is_refused_and_nothing_is_unpacked(changes, message, tmp_path):
    pack = built(source())
    rewrite(pack, changes)
    before = set(tmp_path.rglob("*"))
    for command in (["pack", "validate", pack], ["pack", "test", pack], ["check", pack, pack]):
        assert message in refused(*command)
    assert set(tmp_path.rglob("*")) == before
    assert not (tmp_path.parent / "outside").exists()


def test_a_link_in_an_archive_is_refused():
    pack = built(source())
    link = zipfile.ZipInfo("files/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with zipfile.ZipFile(pack, "a") as archive:
        archive.writestr(link, "../elsewhere")
    assert "is a link" in refused("pack", "validate", pack)


def test_an_entry_that_understates_its_size_is_not_expanded():
    pack = built(source())
    rewrite(pack, {"files/big": bytes(50 << 20)})
    data = pack.read_bytes().replace(struct.pack("<I", 50 << 20), struct.pack("<I", 10))
    tracemalloc.start()
    try:
        with pytest.raises(PackError, match="damaged"):
            from_bytes(data, "pack")
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


def test_damage_anywhere_is_refused_or_harmless():
    data = built(source(), "publisher").read_bytes()
    whole = from_bytes(data, "pack")
    rng = random.Random(1)
    for position in range(len(data)):
        damaged = bytearray(data)
        damaged[position] ^= 1 << rng.randrange(8)
        for variant in (bytes(damaged), data[:position]):
            try:
                pack = from_bytes(variant, "pack")
            except PackError:
                continue
            assert (pack.files, pack.manifest) == (whole.files, whole.manifest)


def test_a_manifest_mended_to_hide_a_change_breaks_the_signature():
    pack = built(source(), "publisher")
    manifest = json.loads(entries(pack)["manifest.json"])
    manifest["files"][RUBRIC] = sha256(b"changed")
    rewrite(pack, {RUBRIC: b"changed", "manifest.json": json.dumps(manifest)})
    assert "signature that does not verify" in refused("pack", "validate", pack)


def test_key_demands_that_signer():
    folder = source()
    ok("pack", "keygen", "publisher")
    trusting = ("pack", "validate", "built.rlpack", "--key", "publisher.pub")
    built(folder)
    assert "is not signed" in refused(*trusting)
    built(folder, "stranger")
    assert "not by a key given" in refused(*trusting)
    ok("pack", "sign", "built.rlpack", "--key", "publisher.key")
    assert ok(*trusting).count("Signed by key") == 2


def test_keys():
    pack = built(source(), "publisher")
    signed, private = pack.read_bytes(), Path("publisher.key")
    assert private.stat().st_mode & 0o077 == 0
    assert "exists already" in refused("pack", "keygen", "publisher")
    assert "not an Ed25519 private key" in refused("pack", "sign", pack, "--key", "publisher.pub")
    assert "not an Ed25519 public key" in refused("pack", "validate", pack, "--key", private)
    assert "Cannot read" in refused("pack", "sign", pack, "--key", "absent.key")
    private.write_bytes(b"\xef\xbb\xbf" + private.read_bytes().replace(b"\n", b"\r\n"))
    ok("pack", "sign", pack, "--key", private)
    assert pack.read_bytes() == signed
