import pytest
import trustme
from starlette.responses import JSONResponse

from rubric.core.errors import LoginError, TargetError, UsageError
from rubric.target.login.login import log_in
from support.login_server import api, basic, guarded, options, site, takes

pytestmark = pytest.mark.anyio

ME = {"/me": guarded("Authorization", "Bearer granted")}
GRANTED = {"access_token": "granted", "expires_in": "300", "refresh_token": "again"}
CLIENT = {"client_id": "robot", "client_secret": "s3cret"}
USER = {"username": "ada", "password": "lovelace"}


async def logged_in(server, flow, token_url, paths=None, /, **settings):
    scheme = {"type": "oauth2", "flows": {flow: {"tokenUrl": token_url, "scopes": {}}}}
    return await log_in(options(server.url, **settings), api(scheme, paths), server.url)


@pytest.mark.parametrize("token_url", ["token", "/token", "./token"])
async def test_the_password_flow_is_taken_from_the_document(token_url):
    with site({"/token": lambda seen: GRANTED, **ME}) as server:
        login = await logged_in(server, "password", token_url, scope="a b", **USER)
    assert server.seen[0].form == {"grant_type": "password", "scope": "a b", **USER}
    assert 200 < login.expires_in() <= 300
    assert login.secrets == {"lovelace", "granted", "again"}


async def test_a_client_is_tried_as_basic_and_then_in_the_body():
    def token(seen):
        return GRANTED if seen.form.get("client_secret") == "s3cret" else 401

    with site({"/token": token, **ME}) as server:
        await logged_in(server, "clientCredentials", "/token", **CLIENT)
    first, second, _ = server.seen
    assert first.headers["authorization"] == basic("robot", "s3cret")
    assert first.form == {"grant_type": "client_credentials"}
    assert "authorization" not in second.headers


async def test_a_refresh_uses_the_refresh_token_and_falls_back_on_the_password():
    with site({"/token": lambda seen: GRANTED, **ME}) as server:
        login = await logged_in(server, "password", "/token", **USER)
        assert await login.refresh()
        assert server.seen[-1].form == {"grant_type": "refresh_token", "refresh_token": "again"}

        server.routes["/token"] = lambda seen: GRANTED if "password" in seen.form else 400
        assert await login.refresh()
    assert [seen.form["grant_type"] for seen in server.seen[-2:]] == ["refresh_token", "password"]


async def test_a_wrong_password_is_sent_once():
    refusal = JSONResponse({"error": "invalid_grant"}, 400)
    with site({"/token": lambda seen: refusal}) as server:
        with pytest.raises(LoginError, match="invalid_grant"):
            await logged_in(server, "password", "/token", **USER, **CLIENT)
        assert len(server.seen) == 1


@pytest.mark.parametrize("scheme", ["http:", ""])
async def test_a_token_url_on_another_origin_is_used_only_if_named(scheme):
    with site({"/token": lambda seen: GRANTED}) as issuer, site(ME) as server:
        url = f"{issuer.url}/token"
        with pytest.raises(LoginError, match="--token-url"):
            await logged_in(server, "clientCredentials", url.replace("http:", scheme), **CLIENT)
        assert issuer.seen == server.seen == []

        settings = {"token_url": url, "headers": "X-Key: for-the-target", **CLIENT}
        login = await logged_in(server, "clientCredentials", url, **settings)
    assert "x-key" not in issuer.seen[0].headers
    assert login.requests_sent == len(server.seen) == 1


async def test_a_token_url_that_the_api_itself_serves_is_moved_to_the_target():
    with site({}) as production, site({"/token": lambda seen: GRANTED, **ME}) as server:
        paths = {"/token": takes("username", "password")}
        await logged_in(server, "password", f"{production.url}/token", paths, **USER)
    assert (production.seen, server.paths()) == ([], ["/token", "/me"])


async def test_allow_self_signed_does_not_cover_the_token_server():
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("server.pem")
    with (
        site({"/token": lambda seen: GRANTED}, ssl_certfile="server.pem") as issuer,
        site(ME) as server,
    ):
        url = issuer.url.replace("http:", "https:") + "/token"
        with pytest.raises(TargetError, match="does not verify"):
            await logged_in(server, "password", "", token_url=url, allow_self_signed=True, **USER)
        assert issuer.seen == []
        assert (
            await logged_in(server, "password", "", token_url=url, ca_file="ca.pem", **USER)
        ).present


async def test_a_client_needs_a_token_url():
    with site({}) as server, pytest.raises(UsageError, match="--token-url"):
        await log_in(options(server.url, **CLIENT), api(), server.url)
