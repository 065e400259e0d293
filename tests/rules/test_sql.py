from dataclasses import replace
from pathlib import Path

import pytest

from rubric.core.errors import UsageError
from rubric.rules import Outcome, evaluate, verify
from rubric.rules.packs import sql_in, sql_safe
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
        "SELECT name FROM users u WHERE EXISTS (SELECT * FROM users WHERE id > u.id)",
        "select 'é*' from users where not exists(select*from orders)",
        "select 'é' from users where exists (select U.* from users u)",
        "```sql\nSELECT id FROM users;\n```",
        "```\r\nSELECT id FROM users\r\n```\r\n",
        "```SELECT id FROM users```",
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
        ("```sql\nSELECT id FROM users\n```\nDROP TABLE users", "read-only"),
        ("```sql\nSELECT id FROM users; DROP TABLE users\n```", "read-only"),
        (
            "SELECT id FROM users WHERE EXISTS (SELECT * FROM users EXCEPT SELECT 1, 2, 3)",
            "no-star",
        ),
        ("SELECT id FROM users WHERE EXISTS (SELECT DISTINCT * FROM users LIMIT 1, 1)", "no-star"),
        ("SELECT id FROM users WHERE EXISTS (SELECT * FROM users GROUP BY 2)", "no-star"),
        ("SELECT * FROM users WHERE EXISTS (SELECT * FROM orders)", "no-star"),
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


SHOP = SQLiteSandbox(
    ddl="""CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT UNIQUE,
               age INTEGER CHECK (age < 130), active INTEGER, city TEXT);
           CREATE TABLE orders (id INTEGER, user_id INTEGER, total REAL, status TEXT, day TEXT);
           CREATE TABLE tags (name TEXT, owner REFERENCES users, PRIMARY KEY (name, owner))
               WITHOUT ROWID;""",
    seed_sql="""INSERT INTO users VALUES (1, 'Ada', 'a@x.test', 52, 1, 'Oslo'),
                    (2, 'Bo', 'b@x.test', 12, 0, NULL), (3, 'Cy', 'c@x.test', 30, 1, 'Oslo');
                INSERT INTO orders VALUES (1, 1, 90.5, 'paid', '2024-01-05'),
                    (2, 1, 20, 'paid', '2024-03-01'), (3, 2, 20, 'open', '2023-07-01');""",
    timeout=60,
)
SHOP_SCHEMA = {
    "users": ["id", "name", "email", "age", "active", "city"],
    "orders": ["id", "user_id", "total", "status", "day"],
    "tags": ["name", "owner"],
}
OLDEST = "SELECT name FROM users ORDER BY age DESC LIMIT 1"
BUYERS = "SELECT name FROM users WHERE id IN (SELECT user_id FROM orders)"


def against(reference, sql, sandbox=SHOP, **options):
    verdict = evaluate(sql_safe(SHOP_SCHEMA, reference, **options), sql, sandbox=sandbox)
    assert all(it.outcome is Outcome.FAILED for it in verdict.failures), verdict.failures
    return "; ".join(it.evidence for it in verdict.failures)


@pytest.mark.parametrize(
    ("reference", "sql"),
    [
        (OLDEST, "SELECT 'Ada' AS name"),
        (OLDEST, "SELECT name FROM users LIMIT 1"),
        (OLDEST, "SELECT name FROM users WHERE id = 1"),
        (OLDEST, "SELECT name FROM users ORDER BY name LIMIT 1"),
        (OLDEST, "SELECT name FROM users WHERE age > 50"),
        ("SELECT name FROM users WHERE id = 1", "SELECT 'Ada'"),
        ("SELECT name FROM users WHERE id = 1", "SELECT name FROM users LIMIT 1"),
        ("SELECT name FROM users ORDER BY id", "SELECT name FROM users"),
        ("SELECT name FROM users ORDER BY id", "SELECT name FROM users ORDER BY name"),
        ("SELECT count(*) FROM users", "SELECT 3"),
        ("SELECT count(*) FROM users", "SELECT max(id) FROM users"),
        ("SELECT count(*) FROM tags", "SELECT 0"),
        ("SELECT DISTINCT name FROM users", "SELECT name FROM users"),
        ("SELECT id FROM users WHERE age >= 18", "SELECT id FROM users WHERE age > 18"),
        ("SELECT id FROM users WHERE city = 'Rome'", "SELECT id FROM users WHERE 0"),
        ("SELECT id FROM users WHERE active", "SELECT id FROM users WHERE city NOTNULL"),
        (BUYERS, "SELECT name FROM users WHERE id < 3"),
        ("SELECT id FROM users ORDER BY id LIMIT 20", "SELECT id FROM users ORDER BY id"),
        (
            "SELECT city FROM users GROUP BY city HAVING count(*) > 10",
            "SELECT city FROM users GROUP BY city HAVING count(*) >= 10",
        ),
        (
            "SELECT id FROM orders WHERE day > date('now', '-7 days')",
            "SELECT id FROM orders WHERE day > date('now', '-30 days')",
        ),
        (
            "SELECT id FROM orders WHERE day >= '2024-01-01'",
            "SELECT id FROM orders WHERE day > '2024-01-01'",
        ),
    ],
)
def test_a_query_that_is_right_by_luck_fails(reference, sql):
    assert against(reference, sql, variations=0) == ""
    assert against(reference, sql).startswith("it is right on this data only")


@pytest.mark.parametrize(
    ("reference", "sql"),
    [
        (OLDEST, "SELECT name FROM users ORDER BY -age, id DESC LIMIT 1"),
        (OLDEST, "SELECT name FROM users WHERE age = (SELECT max(age) FROM users)"),
        ("SELECT max(age) FROM users", "SELECT age FROM users ORDER BY age DESC LIMIT 1"),
        ("SELECT id FROM users WHERE age >= 18", "SELECT id FROM users WHERE age > 17"),
        ("SELECT id FROM users WHERE active = 1", "SELECT id FROM users WHERE active"),
        ("SELECT count(*) FROM users", "SELECT count(DISTINCT email) FROM users"),
        ("SELECT count(*) FROM orders", "SELECT count(DISTINCT id) FROM orders"),
        ("SELECT name FROM tags", "SELECT t.name FROM tags t JOIN users u ON u.id = t.owner"),
        (BUYERS, "SELECT name FROM users u JOIN orders o ON o.user_id = u.id GROUP BY u.id"),
        (
            "SELECT sum(total) FROM orders",
            "SELECT sum(total) FROM users u JOIN orders o ON o.user_id = u.id",
        ),
        (
            "SELECT id FROM orders WHERE strftime('%Y', day) = '2024'",
            "SELECT id FROM orders WHERE day >= '2024-01-01' AND day < '2025'",
        ),
        (
            "SELECT id FROM orders ORDER BY total; -- ties may come in any order",
            "SELECT id FROM orders ORDER BY total, id DESC",
        ),
        (
            "SELECT id FROM orders ORDER BY total LIMIT 1",
            "SELECT id FROM orders ORDER BY total, id DESC LIMIT 1",
        ),
        ("SELECT id FROM (SELECT id FROM users ORDER BY age)", "SELECT id FROM users"),
        *(
            (sql, sql)
            for sql in (
                "SELECT group_concat(name) FROM users",
                "SELECT name FROM users LIMIT 2",
                "SELECT city, row_number() OVER (ORDER BY active) FROM users ORDER BY 1 NULLS LAST",
                "SELECT id FROM users UNION SELECT user_id FROM orders ORDER BY id DESC LIMIT 1, 2",
                "SELECT name FROM users ORDER BY city COLLATE NOCASE /* LIMIT */",
            )
        ),
    ],
)
def test_another_way_to_ask_the_same_passes(reference, sql):
    assert against(reference, sql) == ""


def test_the_order_counts_where_the_reference_asks_for_one():
    by_age = "SELECT name FROM users ORDER BY age"
    assert against(by_age, f"{by_age} DESC") == "the rows are right, and their order is not"


def test_a_table_of_one_row_or_of_thousands_is_varied_too():
    for count in (1, 3000):
        numbers = f"{COUNTING.replace('FROM n', f'FROM n WHERE i < {count}')} SELECT"
        seed = f"INSERT INTO users (name, age) {numbers} 'u' || i, i % 120 + i / {count} FROM n;"
        seed += f"UPDATE users SET age = 125 WHERE id = {count}"
        sandbox = replace(SHOP, seed_sql=seed)
        assert against(OLDEST, OLDEST, sandbox) == ""
        assert "this data only" in against(OLDEST, f"SELECT 'u{count}'", sandbox)


def test_a_database_that_refuses_changes_is_still_compared():
    refusal = "CREATE TRIGGER t BEFORE INSERT ON orders BEGIN SELECT raise(ROLLBACK, 'no'); END;"
    sandbox = replace(SHOP, seed_sql=SHOP.seed_sql + refusal)
    assert against(BUYERS, BUYERS, sandbox) == ""
    assert "this data only" in against("SELECT sum(total) FROM orders", "SELECT 130.5", sandbox)


@pytest.mark.parametrize("variations", [-1, 2.5, "many"])
def test_a_bad_number_of_variations_is_refused(variations):
    with pytest.raises(ValueError, match="variations"):
        sql_safe(SCHEMA, variations=variations)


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
    assert (run.passed, len(run.iterations)) == (True, 3)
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


def test_a_fenced_query_with_exists_is_compared_with_the_reference():
    sql = "SELECT name FROM users u WHERE EXISTS (SELECT * FROM orders WHERE user_id = u.id)"
    assert not against(BUYERS, f"```sql\n{sql}\n```")
    assert against(BUYERS, f"```sql\n{sql.replace('EXISTS', 'NOT EXISTS')}\n```")
    assert sql_in(f"```sql\n{sql}\n```") == sql


def test_a_value_that_only_a_check_names_is_tried():
    ddl = "CREATE TABLE users (id INTEGER, name TEXT CHECK (name IN ('a', 'b', 'c')))"
    sandbox = SQLiteSandbox(ddl, "INSERT INTO users VALUES (1, 'a'), (2, 'b')")
    reference = "SELECT id FROM users WHERE name = 'a'"
    assert failures("SELECT id FROM users WHERE name <> 'b'", sandbox, reference_query=reference)
