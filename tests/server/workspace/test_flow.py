"""The commands, against a real `rubric serve`."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
import trustme

from rubric.packs.format.model import sha256
from rubric.server.workspace import blobs
from support.cli import rubric, started
from support.packs import SHELL_RUBRIC, ok, refused
from support.verify_api import call, serving
from support.workspace import archive, as_, manifest_of, organisation, push, release

REPLY = "Your order is on its way."


@contextmanager
def server(*flags):
    with started("serve", "--port", 0, *flags) as process:
        yield process, process.stdout.readline().split()[3]


def stored():
    return sorted(path.name for path in Path(".rubric/registry").iterdir())


def test_from_init_to_verify_over_tls(monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("own.pem")
    assert "Cannot use the certificate" in refused("serve", "--tls-cert", "ca.pem")
    with server("--tls-cert", "own.pem") as (_, url):
        monkeypatch.setenv("RUBRIC_API_KEY", ok("org", "create", "acme", "--owner", "ann").strip())
        monkeypatch.setenv("RUBRIC_REGISTRY", url)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", "ca.pem")
        Path("reply.txt").write_text(REPLY)
        ok("pack", "init", "acme/replies")
        ok("pack", "create", "acme/replies", "--visibility", "public", "--description", "Polite")
        [digest] = re.findall("sha256:\\w+", ok("pack", "push", "replies", f"{url}/acme/replies"))
        version = f"acme/replies@{digest}"
        assert "not vetted" in refused("pack", "publish", version, "--reason", "First")
        assert "not vetted" in refused("pack", "run", version, "reply.txt", "--remote")
        assert "3 cases passed" in ok("pack", "vet", "acme/replies")
        assert "takes a digest" in refused("pack", "publish", "acme/replies:0.1.0", "--reason", "x")
        assert "No public pack" in ok("pack", "search")
        ok("pack", "publish", version, "--reason", "First")
        for name in (version, "acme/replies:0.1.0", "acme/replies"):
            assert "PASSED" in ok("pack", "run", name, "reply.txt", "--remote")
        Path("reply.txt").write_text("")
        assert rubric("pack", "run", version, "reply.txt", "--remote").code == 1

        with monkeypatch.context() as stranger:
            stranger.delenv("RUBRIC_API_KEY")
            assert "acme/replies  Polite" in ok("pack", "search", "polite")
            assert "Pulled acme/replies 0.1.0" in ok("pack", "pull", f"{url}/{version}")
        ok("pack", "visibility", "acme/replies", "private")
        ok("org", "create", "beta", "--owner", "bo")
        ok("pack", "invite", "acme/replies", "bo@beta")
        ok("pack", "invite", "acme/replies", "bo@beta", "--end")
        ok("pack", "withdraw", version)
    changes = json.loads(ok("audit", "--changes", "--json"))
    assert [it["action"] for it in reversed(changes) if it["actor"] == "ann"] == [
        *("create pack", "push", "tag", "vet", "publish"),
        *("change visibility", "invite", "end invitation", "withdraw"),
    ]


@pytest.mark.skipif(
    not shutil.which("skopeo"), reason="skopeo, a registry client, is not installed"
)
def test_skopeo_pushes_and_pulls():
    def skopeo(*arguments):
        command = ["skopeo", "--insecure-policy", "copy", "--preserve-digests", *arguments]
        flags = ["--src-tls-verify=false", "--dest-tls-verify=false"]
        return subprocess.run([*command, *flags], capture_output=True, text=True, check=False)

    key, data = organisation("acme")["owner"], archive()
    with serving() as client:
        host = client.base_url.netloc.decode()
        digest = release(client, key, "acme/replies", "1", data)
        source, target = f"docker://{host}/acme/replies:1", f"docker://{host}/acme/copy:1"
        assert skopeo(source, "oci:local:1").returncode
        client.patch("/v1/packs/acme/replies", json={"visibility": "public"}, headers=as_(key))
        pulled = skopeo(source, "oci:local:1")
        assert not pulled.returncode, pulled.stderr
        assert skopeo("oci:local:1", target).returncode
        pushed = skopeo("--dest-creds", f"me:{key}", "oci:local:1", target)
        assert not pushed.returncode, pushed.stderr
        assert client.get(f"/v2/acme/copy/manifests/{digest}", headers=as_(key)).is_success
    assert Path("local/blobs", *sha256(data).split(":")).read_bytes() == data


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ({"files": {"rubrics/code.yaml": SHELL_RUBRIC}}, ["no code", "tests"]),
        (
            {"files": {"tests/cases.yaml": "cases: [{name: a, output: '', expect: pass}]"}},
            ["tests"],
        ),
        ({"name": "other/replies"}, ["contents"]),
        ({"signer": "stranger"}, ["signature"]),
        ({"signer": None}, ["signature"]),
        ({}, []),
    ],
)
def test_vetting(change, failed):
    key = organisation("acme")["owner"]
    ok("pack", "keygen", "acme")
    with serving() as client:
        signers = {"signers": [Path("acme.pub").read_text()]}
        client.patch("/v1/settings", json=signers, headers=as_(key)).raise_for_status()
        push(client, key, "acme/replies", "1", archive(**{"signer": "acme"} | change))
        result = client.post("/v1/packs/acme/replies/vet", headers=as_(key)).json()
        answer = call(client, key, {"pack_id": "acme/replies:1", "output": REPLY})
    assert [it["name"] for it in result["checks"] if not it["passed"]] == failed
    assert answer.status_code == (409 if failed else 200) and not Path("ran").exists()


def test_a_bad_upload_is_refused_and_leaves_nothing():
    key, uploads = organisation("acme")["owner"], "/v2/acme/replies/blobs/uploads/"
    with serving() as client:
        client.headers.update(as_(key))

        def start():
            return client.post(uploads).headers["location"]

        altered = client.put(start(), params={"digest": sha256(b"a")}, content=b"b")
        assert altered.json()["errors"][0]["code"] == "DIGEST_INVALID"
        place = start()
        assert client.patch(place, content=iter([bytes(1 << 20)] * 34)).status_code == 413
        assert client.get(place).status_code == 404

        place = start()
        assert client.patch(place, content=b"ab").headers["range"] == "0-1"
        assert (
            client.patch(place, content=b"c", headers={"Content-Range": "5-5"}).status_code == 416
        )
        with socket.create_connection((client.base_url.host, client.base_url.port)) as line:
            head = f"PUT {place}?digest={sha256(b'abc')} HTTP/1.1\r\nHost: localhost\r\n"
            line.sendall(f"{head}X-API-Key: {key}\r\nContent-Length: 9\r\n\r\nc".encode())
            line.shutdown(socket.SHUT_WR)
            line.recv(1)
        for content in (manifest_of(b"absent"), b"{}", b"\xff"):
            assert client.put("/v2/acme/replies/manifests/1", content=content).status_code == 400
        assert (stored(), client.get("/v1/packs").json()) == ([], [])

        data = archive()
        assert push(client, key, "acme/replies", sha256(b"other"), data).status_code == 400
        push(client, key, "acme/replies", "1", data)
        client.delete("/v1/packs/acme/replies").raise_for_status()
        assert stored() == []


def test_a_kill_during_a_push_leaves_the_old_tag():
    key, old, new = organisation("acme")["owner"], archive(), archive(version="0.2.0")
    with server() as (process, url), httpx.Client(base_url=url, trust_env=False) as client:
        digest, before = release(client, key, "acme/replies", "1", old), stored()
        place = client.post("/v2/acme/replies/blobs/uploads/", headers=as_(key)).headers["location"]
        client.patch(place, content=new[:500], headers=as_(key)).raise_for_status()
        process.kill()
        process.wait()
    with serving() as client:
        answer = call(client, key, {"pack_id": "acme/replies:1", "output": REPLY})
    assert (answer.json()["digest"], stored()) == (digest, before)


def test_a_blob_that_was_altered_on_disk_is_not_served_and_a_push_mends_it(monkeypatch):
    key, data = organisation("acme")["owner"], archive()
    monkeypatch.setenv("RUBRIC_API_KEY", key)
    with serving() as client:
        name = f"{client.base_url.netloc.decode()}/acme/replies:1"
        ok("pack", "push", "built.rlpack", name)
        Path(".rubric/registry", sha256(data).replace(":", "-")).write_bytes(b"other")
        assert "503" in refused("pack", "pull", name)
        ok("pack", "push", "built.rlpack", name)
        ok("pack", "pull", name)


@pytest.mark.slow
def test_rubric_finds_no_error_in_its_own_workspace():
    acme, beta = organisation("acme"), organisation("beta")
    users = [f"{acme['owner']},admin", f"{acme['member']},user", f"{beta['member']},user"]
    Path("users.csv").write_text("\n".join(["api_key,role", *users]))
    with server("--rate", 10**6) as (_, url):
        flags = "--duration", "10s", "--timeout", 60, "--seed", 1, "--output", "report.json"
        result = rubric("fuzz", url, "--users", "users.csv", *flags)
    report = json.loads(Path("report.json").read_text())
    assert not [it for it in report["findings"] if it["severity"] == "error"], result.text
    actions = {
        it["action"] for it in json.loads(ok("audit", "--changes", "--json", "--limit", 10**6))
    }
    assert {"create pack", "delete pack"} <= actions


def test_a_version_that_is_pushed_again_is_the_last():
    key, first, second = organisation("acme")["owner"], archive(), archive(version="0.2.0")
    with serving() as client:
        for data in (first, second, first):
            push(client, key, "acme/replies", "1", data)
        assert (
            client.post("/v1/packs/acme/replies/vet", headers=as_(key)).json()["version"] == "0.1.0"
        )


def test_content_that_no_manifest_came_for_is_removed(monkeypatch):
    key, data = organisation("acme")["owner"], archive()
    with serving() as client:
        push(client, key, "acme/replies", "1", data)
        kept, uploads = stored(), "/v2/acme/replies/blobs/uploads/"
        client.post(uploads, params={"digest": sha256(b"a")}, content=b"a", headers=as_(key))
        assert len(stored()) == len(kept) + 1
        monkeypatch.setattr(blobs, "_GRACE", timedelta(seconds=-1))
        client.post(uploads, headers=as_(key))
    assert stored() == kept
