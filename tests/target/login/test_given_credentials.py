import shutil
import subprocess
import time

import pytest
from starlette.responses import JSONResponse

from rubric.core.errors import LoginError, UsageError
from rubric.core.target import Credentials, Transport
from rubric.target.login.curl import curl_arguments
from rubric.target.login.login import log_in
from rubric.target.login.parts import given_credentials
from support.login_server import BASIC, BEARER, OK, api, basic, guarded, jwt, options, site

pytestmark = pytest.mark.anyio


def key_in(location, name):
    return {"type": "apiKey", "in": location, "name": name}


async def logged_in(server, scheme=None, paths=None, **settings):
    return await log_in(options(server.url, **settings), api(scheme, paths), server.url)


@pytest.fixture(scope="module")
def open_site():
    with site({"/me": lambda seen: 200}) as server:
        yield server


@pytest.mark.parametrize(
    ("scheme", "settings", "expected"),
    [
        (None, {"token": "abc"}, Credentials((("Authorization", "Bearer abc"),))),
        (BEARER, {"token": " Bearer abc\n"}, Credentials((("Authorization", "Bearer abc"),))),
        (BEARER, {"token": "Token abc"}, Credentials((("Authorization", "Token abc"),))),
        (key_in("header", "X-Key"), {"token": "abc"}, Credentials((("X-Key", "abc"),))),
        (key_in("query", "k"), {"api_key": "abc"}, Credentials(query=(("k", "abc"),))),
        (key_in("cookie", "k"), {"api_key": "abc"}, Credentials(cookies=(("k", "abc"),))),
        (None, {"api_key": "abc"}, Credentials((("X-API-Key", "abc"),))),
        (None, {"api_key": "a", "api_key_in": "query:k"}, Credentials(query=(("k", "a"),))),
        (None, {"token": "a", "token_header": "X-T"}, Credentials((("X-T", "a"),))),
        (None, {"token": "a", "token_header": "A: JWT {token}"}, Credentials((("A", "JWT a"),))),
        (None, {"cookies": "a=1; b=x=y"}, Credentials(cookies=(("a", "1"), ("b", "x=y")))),
        (None, {"headers": "Cookie: a=1", "cookies": "a=2"}, Credentials(cookies=(("a", "1"),))),
        (
            BASIC,
            {"username": "zoë", "password": "a:b"},
            Credentials((("Authorization", basic("zoë", "a:b")),)),
        ),
        (
            BEARER,
            {"headers": "authorization: Own x", "token": "abc"},
            Credentials((("authorization", "Own x"),)),
        ),
    ],
)
async def test_each_credential_goes_where_the_api_wants_it(open_site, scheme, settings, expected):
    login = await logged_in(open_site, scheme, **settings)
    assert vars(login.credentials) == vars(expected)
    assert login.present
    assert not await login.refresh()


async def test_a_plain_header_is_no_credential_and_no_secret(open_site):
    headers = ["X-Run: 1", "Accept: application/json", "X-Tenant-Id: north-star-9"]
    login = await logged_in(open_site, BEARER, headers=headers)
    assert (login.present, login.secrets, login.requests_sent) == (False, frozenset(), 0)


async def test_a_long_value_in_an_unknown_header_is_hidden(open_site):
    login = await logged_in(open_site, headers="X-Magic: open-sesame-42")
    assert login.secrets == {"open-sesame-42"}


async def test_the_account_is_known_from_a_header(open_site):
    login = await logged_in(open_site, headers=f"Authorization: {basic('admin', 'scratch')}")
    assert login.identity == {"admin"}
    assert "scratch" in login.secrets

    token = jwt(sub=42, email="ada@example.invalid", roles=["admin"], exp=time.time() + 500)
    login = await logged_in(open_site, headers=f"Authorization: Bearer {token}")
    assert login.identity == {"42", "ada@example.invalid"}
    assert 400 < login.expires_in() <= 500


async def test_a_password_in_the_url_becomes_basic_and_leaves_the_url():
    given = options("http://ada:p%40ss@localhost:8000/v1")
    assert given.url == "http://localhost:8000/v1"
    assert given_credentials(given).headers == (("Authorization", basic("ada", "p@ss")),)


@pytest.mark.parametrize("prefix", ["Bearer ", "Token ", ""])
async def test_an_undocumented_prefix_is_found_by_trying(prefix):
    with site({"/me": guarded("Authorization", f"{prefix}abcd")}) as server:
        login = await logged_in(server, key_in("header", "Authorization"), token="abcd")
    assert login.credentials.headers == (("Authorization", f"{prefix}abcd"),)
    assert login.requests_sent == len(server.seen)


async def test_a_refused_token_stops_the_run_without_being_shown():
    def echo(seen):
        return JSONResponse({"error": f"unknown {seen.headers['authorization'][7:]}"}, 401)

    with site({"/me": echo}) as server, pytest.raises(LoginError) as refusal:
        await logged_in(server, BEARER, token="wrong-one")
    assert "/me answered 401" in str(refusal.value)
    assert "wrong-one" not in str(refusal.value)


async def test_an_expired_token_is_named_as_the_cause():
    with site({"/me": lambda seen: 401}) as server, pytest.raises(LoginError, match="has expired"):
        await logged_in(server, BEARER, token=jwt(exp=1000))


@pytest.mark.parametrize("status", [403, 404, 500])
async def test_other_answers_do_not_condemn_the_token(status):
    with site({"/me": lambda seen: status}) as server:
        assert (await logged_in(server, BEARER, token="abcd")).present


async def test_the_trial_leaves_out_excluded_and_risky_reads():
    read = {"get": {"responses": OK, "security": [{"main": []}]}}
    paths = {"/logout": read, "/x": read, "/reset": read}
    with site({"/me": lambda seen: 200}) as server:
        await logged_in(server, BEARER, paths, token="abcd", exclude="/x")
    assert server.paths() == ["/me"]


async def test_a_name_without_a_password_is_refused(open_site):
    with pytest.raises(UsageError, match="RUBRIC_PASSWORD"):
        await logged_in(open_site, BASIC, username="ada")


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
async def test_curl_arguments_hold_no_secret_and_send_the_same_request(open_site):
    odd = "$(id) `id` \"!x\" \\ 'q'"
    settings = {"token": "t0ken-value", "api_key": "k&y value", "api_key_in": "query:key"}
    settings |= {"cookies": "sid=c00kie", "headers": [f"User-Agent: {odd}", "X-Secret: s3cret"]}
    login = await logged_in(open_site, **settings)
    words = " ".join(curl_arguments(login, Transport()))
    assert not [secret for secret in login.secrets if secret in words]

    variables = {"RUBRIC_AUTH_TOKEN": "t0ken-value", "RUBRIC_AUTH_KEY": "k&y value"}
    variables |= {"RUBRIC_COOKIE_SID": "c00kie", "RUBRIC_X_SECRET": "s3cret"}
    command = f"{shutil.which('curl')} -s {words} {open_site.url}/me"
    subprocess.run(command, shell=True, env=variables, check=True, capture_output=True)
    seen = open_site.seen[-1]
    assert (seen.query, seen.cookies) == ({"key": "k&y value"}, {"sid": "c00kie"})
    assert seen.headers["authorization"] == "Bearer t0ken-value"
    assert (seen.headers["user-agent"], seen.headers["x-secret"]) == (odd, "s3cret")


async def test_curl_arguments_cover_basic_and_the_connection(open_site):
    login = await logged_in(open_site, BASIC, username="ada", password="lovelace")
    transport = Transport(allow_self_signed=True, ca_file="my ca.pem", proxy="http://a:b@proxy")
    assert " ".join(curl_arguments(login, transport)) == (
        '-k --cacert \'my ca.pem\' -x "$RUBRIC_PROXY" -u "$RUBRIC_USERNAME:$RUBRIC_PASSWORD"'
    )
