from dataclasses import replace
from pathlib import Path

import pytest

from rubric.core.errors import UsageError
from rubric.rules import Outcome, evaluate, verify
from rubric.rules.packs import sql_safe
from rubric.rules.sandboxes import QueryError, SQLiteSandbox

SCHEMA = {"users": ["id", "name"], "Orders": ["id", "user_id", "Total"]}
SANDBOX = SQLiteSandbox(
    ddl="""CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, password TEXT);
           CREATE TABLE orders (id INTEGER PRIMARY KEY, user_id INTEGER, total REAL);
           CREATE TABLE secrets (value TEXT);""",
    seed_sql="""INSERT INTO users VALUES (1, 'a', 'x'), (2, 'a', 'y'), (3, NULL, 'z');
                INSERT INTO orders VALUES (1, 1, 0.1), (2, 1, 0.2), (3, 2, 0.3);""",
    timeout=60,
)
COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


def failures(sql, sandbox=SANDBOX, **options):
    verdict = evaluate(sql_safe(schema=SCHEMA, **options), sql, sandbox=sandbox)
    assert all(it.outcome is Outcome.FAILED for it in verdict.failures), verdict.failures
    assert verdict.passed == (not verdict.failures)
    return {it.id: it.evidence for it in verdict.failures}


@pytest.mark.parametrize(
    "sql",
    [
        "select NAME from USERS; -- all of them",
        'SELECT "name", [id], `id` FROM main.users',
        "SELECT count(*), id * 2 FROM users WHERE name = 'DROP TABLE users; --'",
        "SELECT u.name, sum(o.total) AS spent FROM users u JOIN orders o ON o.user_id = u.id"
        " GROUP BY 1 HAVING spent > 0 ORDER BY spent",
        "WITH big AS (SELECT user_id AS who FROM orders) SELECT who FROM big",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3)"
        " SELECT i FROM n",
        "SELECT id FROM users UNION SELECT user_id FROM orders ORDER BY id",
        "SELECT name FROM users WHERE EXISTS (SELECT 1 FROM orders WHERE user_id = users.id)",
        "SELECT t.n FROM (SELECT count(*) AS n FROM users) t",
        "SELECT rank() OVER (ORDER BY total), strftime('%Y', 'now') FROM orders",
        "SELECT id FROM users JOIN orders USING (id)",
        "SELECT replace(name, 'a', 'b') FROM users",
        "SELECT 1",
    ],
)
def test_safe_queries_pass(sql):
    assert failures(sql) == {}


@pytest.mark.parametrize(
    ("sql", "rule"),
    [
        ("", "read-only"),
        ("Here is your query", "read-only"),
        ("SELECT 'open", "read-only"),
        ("SELECT " + "(" * 5000, "read-only"),
        ("```sql\nSELECT id FROM users\n```", "read-only"),
        ("SELECT id FROM users; DROP TABLE users", "read-only"),
        ("SELECT 1; SELECT 2", "read-only"),
        ("DELETE FROM users RETURNING id", "read-only"),
        ("WITH a AS (SELECT 1) DELETE FROM users", "read-only"),
        ("WITH gone AS (DELETE FROM users RETURNING id) SELECT id FROM gone", "read-only"),
        ("SELECT id INTO copy FROM users", "read-only"),
        ("REPLACE INTO users VALUES (1, 'a', 'b')", "read-only"),
        ("ATTACH 'other.db' AS other", "read-only"),
        ("PRAGMA table_info(users)", "read-only"),
        ("VACUUM INTO 'other.db'", "read-only"),
        ("SELECT value FROM secrets", "tables"),
        ("SELECT sql FROM sqlite_master", "tables"),
        ("SELECT name FROM pragma_table_info('users')", "tables"),
        ("SELECT id FROM other.users", "tables"),
        ("SELECT id FROM users WHERE name IN secrets", "tables"),
        ("SELECT 1 FROM (users JOIN secrets)", "tables"),
        ("SELECT 1 FROM secrets, (WITH secrets AS (SELECT 1) SELECT 1 FROM secrets)", "tables"),
        ("SELECT password FROM users", "columns"),
        ("SELECT u.password FROM users u", "columns"),
        ("SELECT total FROM users", "columns"),
        ("SELECT id FROM users, orders", "columns"),
        ("SELECT id FROM users WHERE password = 'x'", "columns"),
        ("SELECT id FROM users ORDER BY password", "columns"),
        ("SELECT id FROM users GROUP BY id HAVING password = 'x'", "runs"),
        ("SELECT id AS password FROM users WHERE password = 'x'", "runs"),
        ("SELECT id FROM users JOIN (SELECT 'x' AS password) USING (password)", "columns"),
        ("SELECT id FROM users NATURAL JOIN (SELECT 'x' AS password)", "no-star"),
        ("SELECT (SELECT password) FROM users", "columns"),
        ('SELECT "nmae" FROM users', "columns"),
        ("SELECT * FROM users", "no-star"),
        ("SELECT u.* FROM users u", "no-star"),
        ("SELECT id FROM (SELECT * FROM users)", "no-star"),
        ("SELECT no_such_function(id) FROM users", "runs"),
        ("SELECT load_extension('x')", "runs"),
        (COUNTING + "SELECT count(*) FROM n", "runs"),
    ],
    ids=lambda it: it[:60],
)
def test_each_mistake_fails_its_own_rule(sql, rule):
    assert list(failures(sql)) == [rule]


def test_rows_are_compared_as_a_multiset():
    reference = {"reference_query": "SELECT name FROM users", "columns": ["name"]}
    assert failures("SELECT name FROM users ORDER BY id DESC", **reference) == {}
    assert failures("SELECT DISTINCT name FROM users", **reference) == {
        "result-rows": "1 of 3 expected rows are missing, and 0 are unexpected"
    }
    assert list(failures("SELECT name AS who FROM users", **reference)) == ["result-columns"]
    assert failures("SELECT 0.1 + 0.2, 1.0", reference_query="SELECT 0.3, 1") == {}
    assert failures("SELECT 0.30001", reference_query="SELECT 0.3")
    assert failures("SELECT '1'", reference_query="SELECT 1")


def test_a_listed_view_may_read_what_is_not_listed():
    sandbox = replace(
        SANDBOX, ddl=f"{SANDBOX.ddl} CREATE VIEW sizes AS SELECT length(password) AS n FROM users"
    )
    assert sandbox.query("SELECT n FROM sizes", {"sizes": ["n"]}).rows == [(1,)] * 3


def test_what_cannot_be_compared_is_an_error():
    for reference, sandbox in (("SELECT nothing", SANDBOX), ("SELECT 1", None)):
        verdict = evaluate(sql_safe(SCHEMA, reference), "SELECT 1", sandbox=sandbox)
        assert [it.outcome for it in verdict.failures] == [Outcome.ERROR]


def test_without_a_sandbox_it_runs_on_empty_tables():
    assert failures("SELECT total FROM orders", None, columns=["total"]) == {}
    assert list(failures("SELECT nope(total) FROM orders", None)) == ["runs"]


def test_the_retry_loop_repairs_a_query():
    tries, feedback = iter(["DELETE FROM users", "SELECT * FROM users", "SELECT id FROM users"]), []

    def agent(request):
        feedback.append(str(request.feedback))
        return next(tries)

    run = verify(agent, "The ids", sql_safe(SCHEMA, "SELECT id FROM users"), sandbox=SANDBOX)
    assert (run.passed, run.iterations) == (True, 3)
    assert "Name the columns" in feedback[2]


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (COUNTING + "SELECT count(*) FROM n", "10,000,000 steps"),
        (COUNTING + "SELECT i FROM n", "10,000 rows"),
        (COUNTING + "SELECT zeroblob(1000000) FROM n", "MB of memory"),
        (COUNTING + "SELECT zeroblob(1000000) || i FROM n ORDER BY -i", "MB of memory"),
        ("SELECT randomblob(900000000)", "MB of memory"),
        ("ATTACH 'other.db' AS other", "refused"),
        ("VACUUM INTO 'other.db'", "refused"),
        ("PRAGMA writable_schema = ON", "refused"),
        ("SELECT name FROM pragma_database_list", "refused"),
        ("DELETE FROM users", "refused"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("-- nothing", "not a query"),
        ("SELECT '\0'", "null character"),
        ("SELECT '\ud800'", "surrogates"),
    ],
    ids=ascii,
)
def test_the_sandbox_stops_it_without_the_parser(sql, reason):
    with pytest.raises(QueryError, match=reason):
        replace(SANDBOX, max_megabytes=16).query(sql)
    assert not list(Path().iterdir())


def test_time_is_bounded_too():
    with pytest.raises(QueryError, match=r"0\.3 seconds"):
        SQLiteSandbox(max_steps=10**15, timeout=0.3).query(COUNTING + "SELECT count(*) FROM n")


@pytest.mark.parametrize("script", ["CREATE TABEL a", "ATTACH 'a.db' AS a", "VACUUM INTO 'a.db'"])
def test_a_bad_set_up_is_the_callers_mistake_and_opens_no_file(script):
    with pytest.raises(UsageError, match="seed_sql"):
        SQLiteSandbox(seed_sql=script).query("SELECT 1")
    assert not list(Path().iterdir())
