from pathlib import Path

import pytest

from rubric.core.errors import UsageError
from rubric.core.options import LoginOptions
from rubric.target.login.users_file import read_users

CLEAN = "username,password,role\nfirst,pä ss,customer\nboss,007,admin\n"


def read(content):
    Path("users.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_users("users.csv", LoginOptions(login_url="/in"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").rstrip(),
        '"User Name","Password","Role",Note,,\n\n'
        '"first","pä ss",Customer,"a, b",,\nboss,007,ADMIN\n,,,,,\n',
    ],
)
def test_a_file_as_spreadsheets_save_it_gives_the_same_users(content):
    users = [(u.login.username, u.login.password, u.role, u.login.login_url) for u in read(content)]
    assert users == [("first", "pä ss", "customer", "/in"), ("boss", "007", "admin", "/in")]


def test_each_line_may_hold_another_sort_of_login():
    token, key = read("username,token,api_key\nnote,abc123,\nnote,,key456\n")
    assert (token.login.token, token.login.username, token.source) == (
        "abc123",
        None,
        "users.csv, line 2",
    )
    assert (key.login.api_key, key.login.username) == ("key456", None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column username, token or api_key"),
        ("first,hunter22\n", "no column username, token or api_key"),
        ("username,password\n", "holds no user"),
        ("username,password\nfirst,\n", "line 2 holds no whole login"),
        ("username,password\n\nfirst,hunter22,x\n", "line 3 has more cells"),
        ('username,password\nfirst,"hunter22\n', "line 2 is not CSV"),
        (
            "username,password\na,hunter22\na,other\n",
            "line 3 is the same user as users.csv, line 2",
        ),
        ("token,Token\nhunter22,b\n", "the column token twice"),
        ("token,role\nhunter22,anonymous\n", "a client with no login"),
        ("token\nhunter22→\n", "token (users.csv, line 2)"),
        (CLEAN.encode("cp1252"), "is not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_none_of_its_secrets(content, message):
    with pytest.raises(UsageError) as refusal:
        read(content)
    assert message in refusal.value.message
    assert "hunter22" not in str(refusal.value)
