"""What can be told of a query without running it."""

import logging
from collections.abc import Mapping, Sequence
from itertools import product

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import OptimizeError, ParseError, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema

from ..evidence import show
from ..sandboxes.worker.variations import ROW_COUNT, Hints

DIALECT = "sqlite"
Tables = Mapping[str, Sequence[str]]  # lower-case, as SQLite ignores case
_WRITES = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock)
_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)

# Or each statement that sqlglot does not know is printed to standard error, text and all.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def read_query(sql: str) -> exp.Query | str:
    """The one read-only statement in `sql`, or why there is none."""
    if sql.lstrip().startswith("```"):
        return "it is in a Markdown code fence"
    try:
        parsed = sqlglot.parse(sql, dialect=DIALECT)
    except ParseError as error:
        where = error.errors[0] if error.errors else {}
        return (
            f"it is not SQL, near {show(where.get('highlight', ''))} on line {where.get('line', 1)}"
        )
    except (SqlglotError, RecursionError):
        return "it is not SQL: look for an unclosed quote or bracket"
    statements = [it for it in parsed if it is not None and not isinstance(it, exp.Semicolon)]
    if len(statements) != 1:
        return f"it has {len(statements)} statements"
    (query,) = statements
    if not isinstance(query, exp.Query):
        return "it is not a SELECT"
    if query.find(*_WRITES):
        return "it writes or locks"
    return normalize_identifiers(query, dialect=DIALECT)


def unknown_tables(query: exp.Query, tables: Tables) -> list[str]:
    # A name that WITH defines is a table only inside that WITH.
    defined = {
        id(table)
        for scope in traverse_scope(query)
        for table in scope.tables
        if not table.db and table.name in scope.cte_sources
    }
    unknown = [
        table.this.sql(DIALECT) if not table.db else f"{table.db}.{table.name}"
        for table in query.find_all(exp.Table)
        if id(table) not in defined
        and not isinstance(table.parent, exp.Table)
        and (table.name not in tables or table.db not in ("", "main") or table.catalog)
    ]
    # SQLite reads `x IN name` as `x IN (SELECT * FROM name)`.
    unknown += [
        it.args["field"].sql(DIALECT) for it in query.find_all(exp.In) if it.args.get("field")
    ]
    return list(dict.fromkeys(unknown))


def column_problem(query: exp.Query, tables: Tables) -> str | None:
    typed: dict[str, object] = {
        name: dict.fromkeys(columns, "unknown") for name, columns in tables.items()
    }
    try:
        qualify(
            query.copy(),
            schema=MappingSchema(typed, dialect=DIALECT),
            dialect=DIALECT,
            quote_identifiers=False,
        )
    except OptimizeError as error:
        return str(error).split(". Line")[0]
    return None


def has_star(query: exp.Query) -> bool:
    """COUNT(*) reads no column. A natural join, like a star, reads some that it does not name."""
    natural = any(join.method == "NATURAL" for join in query.find_all(exp.Join))
    return natural or any(
        not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star)
    )


def around_last_sort_key(sql: str) -> tuple[str, str] | None:
    """The text before and after the place for more sort keys. None without ORDER BY or LIMIT.

    The text is cut, since a query that is written out again from its tree may mean something else.
    """
    try:
        tokens = sqlglot.tokenize(sql, read=DIALECT)
    except SqlglotError:
        return None
    depth = end = 0
    joint = " ORDER BY "
    for token in tokens:
        kind = token.token_type
        depth += (kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN)
        if kind == TokenType.SEMICOLON:
            break
        if depth == 0 and kind == TokenType.LIMIT:
            return sql[:end] + joint, " " + sql[token.start :]
        if depth == 0 and kind == TokenType.ORDER_BY:
            joint = ", "
        end = token.end + 1
    return (sql[:end] + joint, "") if joint == ", " else None


def compared_constants(query: exp.Query) -> Hints:
    """Each constant that a column is compared with, and each number of rows that matters."""
    counts = [it.expression for it in query.find_all(exp.Limit, exp.Offset)]
    hints: Hints = []
    for test in query.find_all(exp.EQ, exp.NEQ, exp.In, *_ORDERINGS):
        operands = list(test.iter_expressions())
        constants = [it for it in operands if not it.find(exp.Column, exp.Star)]
        if test.find(exp.Count) or test.find_ancestor(exp.Having):  # which may use an alias
            counts += constants
        for column, constant in product(test.find_all(exp.Column), constants):
            name, sql = column.name.lower(), constant.sql(DIALECT)
            if column.parent is test and (constant.is_string or constant.is_number):
                hints.append((name, sql, isinstance(test, _ORDERINGS)))
            elif not constant.is_number:
                # As in date('now', '-7 days') or strftime('%Y', day) = '2024'. Only a day is taken
                # from it: an edge that moved with the clock could pass between the two queries.
                hints.append((name, sql if constant.is_string else f"date({sql})", True))
    return hints + [(ROW_COUNT, it.sql(DIALECT), True) for it in counts if it and it.is_int]
