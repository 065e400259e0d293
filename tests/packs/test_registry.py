import base64
import io
import json
import re
import shutil
import socket
import time
from pathlib import Path

import keyring
import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from fastapi import FastAPI, Request, Response
from keyring.backend import KeyringBackend
from keyring.backends import fail

from rubric.packs import registry as client
from rubric.packs.credentials import Account
from rubric.packs.format.files import read_folder
from rubric.packs.reference import match_reference, parse_reference
from support.cli import rubric
from support.packs import SHELL_RUBRIC, built, ok, refused, rewrite, source
from support.registry import PASSWORD, USER, registry
from support.serving import serve

LOCK = Path("rubric.lock")


class MemoryKeyring(KeyringBackend):
    priority = 1

    def __init__(self):
        self.stored = {}

    def get_password(self, service, username):
        return self.stored.get((service, username))

    def set_password(self, service, username, password):
        self.stored[service, username] = password

    def delete_password(self, service, username):
        del self.stored[service, username]


@pytest.fixture(autouse=True)
def ring(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", MemoryKeyring())
    monkeypatch.setenv("RUBRIC_API_KEY", f"{USER}:{PASSWORD}")
    monkeypatch.setenv("no_proxy", "*")
    return keyring.get_keyring()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with registry(tmp_path_factory.mktemp("registry")) as running:
        yield running


@pytest.fixture
def name(server, tmp_path):
    """A repository of this test's own."""
    return f"{server.host}/acme/{re.sub('[^a-z0-9]', '', tmp_path.name)}"


@pytest.fixture
def folder(tmp_path):
    """A pack of this test's own, since the registry keeps equal blobs once."""
    return source({"README.md": tmp_path.name})


def push(pack, reference):
    return re.search("sha256:[0-9a-f]{64}", ok("pack", "push", pack, reference))[0]


def pins():
    return json.loads(LOCK.read_text())["packs"]


def nothing_kept():
    return not LOCK.exists() and not Path(".rubric/packs").exists()


def test_a_signed_pack_is_pushed_pulled_locked_and_run(name, folder):
    pack = built(folder, "publisher")
    digest = push(pack, name)
    assert push(pack, f"{name}:again") == digest
    Path("output").write_text("Traceback (most recent call last):")
    for reference in (f"{name}:0.1.0", f"{name}@{digest}"):
        assert "which you trust" in ok("pack", "pull", reference, "--key", "publisher.pub")
        assert pins()[reference]["digest"] == digest
        assert rubric("pack", "run", reference, "output").code == 1
    ok("pack", "pull", f"{name}:again@{digest}")
    for known_as in ("acme/replies", "acme/replies:0.1.0", f"{name}:again"):
        assert "3 of 3" in ok("pack", "test", known_as)
    assert [it.read_bytes() for it in Path(".rubric/packs").iterdir()] == [pack.read_bytes()]
    assert PASSWORD not in LOCK.read_text()


def test_the_lock_holds_when_the_tag_moves(name, folder):
    first = push(folder, f"{name}:stable")
    ok("pack", "pull", f"{name}:stable")
    locked = LOCK.read_bytes()
    (folder / "README.md").write_text("newer")
    second = push(folder, f"{name}:stable")
    shutil.rmtree(".rubric")
    assert "is missing" in refused("pack", "test", "acme/replies")
    assert first in ok("pack", "pull")
    assert first in ok("pack", "pull", f"{name}:stable")
    assert LOCK.read_bytes() == locked
    ok("pack", "pull", "--update")
    assert pins()[f"{name}:stable"]["digest"] == second != first
    ok("pack", "pull", f"{name}@{first}")
    assert "several packs named" in refused("pack", "test", "acme/replies")


def test_an_update_must_keep_its_signer(name, folder):
    push(built(folder, "publisher"), f"{name}:1")
    ok("pack", "pull", f"{name}:1")
    ok("pack", "keygen", "stranger")
    ok("pack", "sign", "built.rlpack", "--key", "stranger.key")
    push("built.rlpack", f"{name}:1")
    ok("pack", "pull", "--update")
    locked = LOCK.read_bytes()
    for signer in (None, "stranger"):
        push(built(folder, signer), f"{name}:1")
        assert "no longer signed" in refused("pack", "pull", "--update")
    assert LOCK.read_bytes() == locked
    ok("pack", "pull", "--update", "--key", "stranger.pub")


def test_an_altered_local_copy_is_refused_and_restored(name, folder):
    push(folder, f"{name}:1")
    ok("pack", "pull", f"{name}:1")
    shutil.copy(built(source(name="other")), next(Path(".rubric/packs").iterdir()))
    assert "was altered" in refused("pack", "test", "acme/replies")
    ok("pack", "pull")
    ok("pack", "test", "acme/replies")


def test_a_corrupted_blob_is_refused(server, name, folder):
    digest = push(built(folder, "publisher"), f"{name}:1")
    layer = json.loads(server.blob(digest).read_text())["layers"][0]["digest"]
    blob = server.blob(layer)
    data = blob.read_bytes()
    for corrupted in (data.replace(b"Traceback", b"Tracebock"), data[:-9], data + b"more"):
        blob.write_bytes(corrupted)
        assert "does not match its digest" in refused("pack", "pull", f"{name}:1")
    assert nothing_kept()


def test_a_corrupted_manifest_is_refused(server, name, folder):
    digest = push(folder, f"{name}:1")
    manifest = server.blob(digest)
    text = manifest.read_text()
    manifest.write_text(text.replace("0.1.0", "0.2.0"))
    assert "does not match its digest" in refused("pack", "pull", f"{name}@{digest}")
    manifest.write_text(re.sub(r'"size": \d+', '"size": 99999999', text))
    assert "limit of 32 MB" in refused("pack", "pull", f"{name}:1")
    manifest.write_text(text.replace(client.PACK_TYPE, "application/x-tar"))
    assert "is not a Rubric pack" in refused("pack", "pull", f"{name}:1")
    assert nothing_kept()


def test_an_altered_pack_is_neither_pushed_nor_pulled(name, folder):
    pack = built(folder, "publisher")
    rewrite(pack, {"README.md": "altered"})
    assert "was altered" in refused("pack", "push", pack, f"{name}:1")
    about, account = read_folder(folder).manifest, Account(USER, PASSWORD, "")
    client.upload(parse_reference(f"{name}:1"), pack.read_bytes(), about, account)
    assert "was altered" in refused("pack", "pull", f"{name}:1")
    push(built(folder, "stranger"), f"{name}:1")
    assert "not by a key given" in refused("pack", "pull", f"{name}:1", "--key", "publisher.pub")
    assert nothing_kept()


def test_a_pulled_pack_runs_no_code(name):
    push(source({"rubrics/code.yaml": SHELL_RUBRIC}), f"{name}:1")
    assert "--allow-code" in rubric("pack", "pull", f"{name}:1").err
    assert "--allow-code" in refused("pack", "test", "acme/replies")
    assert not Path("ran").exists()


def test_failures_are_not_retried(server, name, folder, monkeypatch):
    push(folder, f"{name}:1")
    monkeypatch.setattr(time, "sleep", lambda seconds: pytest.fail("it waited to retry"))
    assert "does not have" in refused("pack", "pull", f"{name}@sha256:{'0' * 64}")
    assert "does not have" in refused("pack", "pull", f"{name}-absent:1")
    assert "It has these tags: 1." in refused("pack", "pull", name)
    monkeypatch.setenv("RUBRIC_API_KEY", f"{USER}:not-the-password")
    for command in (("pull", f"{name}:1"), ("push", folder, f"{name}:1")):
        message = refused("pack", *command)
        assert "refused the password in RUBRIC_API_KEY" in message
        assert "not-the-password" not in message
    monkeypatch.delenv("RUBRIC_API_KEY")
    assert f"rubric login {server.host}" in refused("pack", "pull", f"{name}:1")
    assert nothing_kept()


def test_the_key_goes_only_to_the_registry_that_is_named(server, name, folder, monkeypatch):
    monkeypatch.setenv("RUBRIC_REGISTRY", "registry.example.invalid")
    assert "needs a login" in refused("pack", "push", folder, name)
    monkeypatch.setenv("RUBRIC_REGISTRY", server.host)
    push(folder, name)


def test_login(server, name, folder, ring, monkeypatch):
    def log_in(typed):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return rubric("login", server.host, "-u", USER, "--password-stdin")

    monkeypatch.delenv("RUBRIC_API_KEY")
    assert "refused the password" in log_in("wrong\n").err
    assert "No password" in log_in("").err
    assert not ring.stored
    assert log_in(f"{PASSWORD}\r\n").code == 0
    push(folder, name)
    assert not any(
        PASSWORD.encode() in it.read_bytes()
        for top in (Path(), Path.home())
        for it in top.rglob("*")
        if it.is_file()
    )
    ok("login", server.host, "--forget")
    assert "needs a login" in refused("pack", "push", folder, name)
    keyring.set_keyring(fail.Keyring())
    assert "RUBRIC_API_KEY" in log_in(PASSWORD).err
    assert "needs a login" in refused("pack", "push", folder, name)


def test_a_registry_that_is_down_or_silent(monkeypatch):
    monkeypatch.setattr("rubric.packs.registry.TIMEOUT", (5, 0.2))
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        reference = f"127.0.0.1:{own.getsockname()[1]}/a:1"
        assert "No answer from the registry" in refused("pack", "pull", reference)
        own.listen()
        assert "No answer from the registry" in refused("pack", "pull", reference)


def test_a_redirect_does_not_take_the_password_along():
    seen, elsewhere, front = [], FastAPI(), FastAPI()

    @elsewhere.get("/{path:path}")
    def ask(request: Request):
        seen.append(request.headers.get("authorization"))
        return Response(status_code=401, headers={"WWW-Authenticate": f'Bearer realm="{other}/t"'})

    @front.get("/{path:path}")
    def redirect(request: Request):
        if "authorization" not in request.headers:
            return Response(status_code=401, headers={"WWW-Authenticate": "Basic"})
        return Response(status_code=307, headers={"Location": other})

    with serve(elsewhere) as other, serve(front) as url:
        refused("pack", "pull", f"{url}/a:1")
    assert seen == [None]


def token_service(authority):
    """Gives the tokens that hosted registries use: anyone may pull, and the account may push."""
    key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    certificate = x509.load_pem_x509_certificate(authority.cert_pem.bytes())
    chain = [base64.b64encode(certificate.public_bytes(serialization.Encoding.DER)).decode()]
    account = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    app = FastAPI()

    def part(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    @app.get("/token")
    def token(request: Request, scope: str):
        given = request.headers.get("authorization")
        if given not in (None, account):
            return Response(status_code=401)
        kind, repository, actions = scope.split(":")
        access = {
            "type": kind,
            "name": repository,
            "actions": actions.split(",") if given else ["pull"],
        }
        claims = {"iss": "test", "aud": "test", "exp": int(time.time()) + 600, "access": [access]}
        signed = b".".join(
            part(json.dumps(it).encode()) for it in ({"alg": "RS256", "x5c": chain}, claims)
        )
        return {
            "token": (
                signed + b"." + part(key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))
            ).decode()
        }

    return app


def test_a_registry_with_tls_and_tokens(tmp_path, folder, monkeypatch):
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(root := str(tmp_path / "root.pem"))
    leaf = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    leaf.write_to_path(pem := str(tmp_path / "leaf.pem"))
    with serve(token_service(authority), ssl_certfile=pem) as url:
        token = {
            "realm": f"{url}/token",
            "service": "test",
            "issuer": "test",
            "rootcertbundle": root,
        }
        with registry(
            tmp_path, auth={"token": token}, tls={"certificate": pem, "key": pem}
        ) as server:
            reference = f"https://{server.host}/acme/replies:1"
            assert "TLS connection" in refused("pack", "push", folder, reference)
            monkeypatch.setenv("REQUESTS_CA_BUNDLE", root)
            digest = push(folder, reference)
            monkeypatch.setenv("RUBRIC_API_KEY", "wrong")
            assert "refused the password" in refused("pack", "pull", reference)
            monkeypatch.delenv("RUBRIC_API_KEY")
            assert "needs a login" in refused("pack", "push", folder, reference)
            assert digest in ok("pack", "pull", reference)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format_version": 2, "packs": []}', "Upgrade Rubric"),
        ("<<<<<<< HEAD\n{}", "rubric.lock is not JSON"),
        (
            '{"format_version": 1, "packs":'
            ' {"a": {"name": "a", "version": "1", "archive": "../x"}}}',
            "is damaged",
        ),
    ],
)
def test_a_bad_lock_is_left_as_it_is(name, text, message):
    LOCK.write_text(text)
    assert message in refused("pack", "pull", f"{name}:1")
    assert LOCK.read_text() == text


@pytest.mark.parametrize(
    ("typed", "origin", "spelled"),
    [
        ("Example.invalid/a/b", "https://example.invalid", "example.invalid/a/b:latest"),
        ("oci://example.invalid/a:V1", "https://example.invalid", "example.invalid/a:V1"),
        ("localhost/a:1", "http://localhost", "localhost/a:1"),
        ("[::1]:5000/a:1", "http://[::1]:5000", "[::1]:5000/a:1"),
        ("http://registry:5000/a:1", "http://registry:5000", "http://registry:5000/a:1"),
        ("https://registry/a:1", "https://registry", "https://registry/a:1"),
        (
            "localhost.example.invalid/a:1",
            "https://localhost.example.invalid",
            "localhost.example.invalid/a:1",
        ),
    ],
)
def test_references(typed, origin, spelled):
    reference = parse_reference(typed)
    assert (reference.address.origin, str(reference)) == (origin, spelled)
    assert parse_reference(spelled) == reference


@pytest.mark.parametrize(
    "typed",
    [
        "acme/api:1",
        "a.invalid/Upper",
        "a.invalid/a@sha256:12",
        "a.invalid/../a",
        "./a",
        "me:secret@a.invalid/a",
    ],
)
def test_what_is_not_a_reference(typed):
    assert match_reference(typed) is None
    message = refused("pack", "pull", typed)
    assert "is not a reference" in message
    assert "secret" not in message
