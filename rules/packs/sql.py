"""A rubric for a query that an agent wrote."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import product

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import OptimizeError, ParseError, SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema

from ..evidence import show
from ..model import CheckResult, Context, Rubric, Rule, rubric
from ..names import unfenced
from ..sandboxes import QueryError, SQLiteSandbox
from ..sandboxes.sqlite import Difference
from ..sandboxes.worker.variations import ROW_COUNT, Hints

VARIATIONS = 40
_LAST_RUN = "sql_safe.run"

DIALECT = "sqlite"
Tables = Mapping[str, Sequence[str]]  # lower-case, as SQLite ignores case
_WRITES = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock)
_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)

# Or each statement that sqlglot does not know is printed to standard error, text and all.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def sql_safe(
    schema: Mapping[str, Iterable[str]],
    reference_query: str | None = None,
    columns: Iterable[str] | None = None,
    *,
    variations: int = VARIATIONS,
) -> Rubric:
    """`schema` lists the tables and columns that may be read. Pass `sandbox=` to `verify`.

    The query must agree with the reference on the seed data, and on this many variations of it.
    """
    if type(variations) is not int or variations < 0:
        raise ValueError("variations must be a whole number, 0 or more")
    if not schema or any(
        isinstance(it, str) or not it for it in (*schema.values(), columns or [""])
    ):
        raise ValueError('Give lists of column names, as in schema={"users": ["id", "name"]}')
    sql = _Checks(schema, reference_query or "", list(columns or ()), variations)
    rule = partial(Rule, required=True)
    rules = [
        rule("read-only", "One read-only statement", sql.read_only),
        rule("tables", "Known tables", sql.known_tables, when=sql.is_query),
        rule("columns", "Known columns", sql.known_columns, when=sql.names_tables),
        rule("no-star", "No SELECT *", sql.no_star, when=sql.is_query),
        rule("runs", "It runs", sql.runs, when=sql.may_run, slow=True),
    ]
    if columns is not None:
        rules.append(rule("result-columns", "Expected columns", sql.result_columns, when=sql.ran))
    if reference_query is not None:
        name = "The reference's rows"
        rules.append(rule("result-rows", name, sql.result_rows, when=sql.ran, slow=True))
    return rubric("sql/safe", *rules)


class _Checks:
    """Each stage applies only if the one before it passed, so feedback names the first mistake."""

    def __init__(
        self,
        schema: Mapping[str, Iterable[str]],
        reference: str,
        columns: list[str],
        variations: int,
    ) -> None:
        self._tables = {name.lower(): [it.lower() for it in own] for name, own in schema.items()}
        self._reference = sql_in(reference)
        self._columns = columns
        self._variations = variations
        self._read = lru_cache(16)(lambda text: _read_query(_to_run(text)))
        listed = (f"{name}({', '.join(own)})" for name, own in self._tables.items())
        self._use_only = f"Use only {', '.join(listed)}."

    def is_query(self, sql: str, context: Context) -> bool:
        return not isinstance(self._read(sql), str)

    def names_tables(self, sql: str, context: Context) -> bool:
        return self.is_query(sql, context) and not _unknown_tables(self._query(sql), self._tables)

    def may_run(self, sql: str, context: Context) -> bool:
        """What fails here could read what the schema leaves out, and evidence would show it."""
        if not self.names_tables(sql, context):
            return False
        query = self._query(sql)
        return not _has_star(query) and not _column_problem(query, self._tables)

    def ran(self, sql: str, context: Context) -> bool:
        return _LAST_RUN in context.notes

    def read_only(self, sql: str, context: Context) -> CheckResult:
        query = self._read(sql)
        if isinstance(query, str):
            return CheckResult.failed(query, "Give one SELECT statement, with nothing around it.")
        return CheckResult.passed("one SELECT")

    def known_tables(self, sql: str, context: Context) -> CheckResult:
        if unknown := _unknown_tables(self._query(sql), self._tables):
            return CheckResult.failed(f"unknown table {', '.join(unknown)}", self._use_only)
        return CheckResult.passed("every table is known")

    def known_columns(self, sql: str, context: Context) -> CheckResult:
        if problem := _column_problem(self._query(sql), self._tables):
            return CheckResult.failed(
                problem,
                f"{self._use_only} Put text in single quotes,"
                " and name the table of a column that several have.",
            )
        return CheckResult.passed("every column is known")

    def no_star(self, sql: str, context: Context) -> CheckResult:
        if _has_star(self._query(sql)):
            return CheckResult.failed("it has SELECT * or a NATURAL JOIN", "Name the columns.")
        return CheckResult.passed("it names its columns")

    def runs(self, sql: str, context: Context) -> CheckResult:
        try:
            # The parser knows only the listed columns, and SQLite may bind a name to another.
            result = (context.sandbox or self._empty_sandbox()).query(_to_run(sql), self._tables)
        except QueryError as error:
            return CheckResult.failed(
                str(error), "Give a query that SQLite can run, and that ends."
            )
        context.notes[_LAST_RUN] = result
        return CheckResult.passed(f"{len(result.rows)} rows")

    def result_columns(self, sql: str, context: Context) -> CheckResult:
        given = list(context.notes[_LAST_RUN].columns)
        if [it.lower() for it in given] == [it.lower() for it in self._columns]:
            return CheckResult.passed(f"the columns are {show(given)}")
        hint = f"Select {', '.join(self._columns)}, in that order. Name an expression with AS."
        return CheckResult.failed(f"the columns are {show(given)}", hint)

    def result_rows(self, sql: str, context: Context) -> CheckResult:
        if context.sandbox is None:
            raise ValueError("comparing rows needs data: pass sandbox=SQLiteSandbox(ddl, seed_sql)")
        hints = _compared_constants(self._query(sql))
        if not isinstance(reference := self._read(self._reference), str):
            hints = _compared_constants(reference) + hints
        hints += _allowed_constants(context.sandbox.ddl)
        tie_break = _around_last_sort_key(self._reference)
        try:
            difference = context.sandbox.compare(
                _to_run(sql), self._reference, tie_break, hints, self._variations
            )
        except QueryError as error:
            raise ValueError(str(error)) from None
        if difference is None:
            return CheckResult.passed(f"the same {len(context.notes[_LAST_RUN].rows)} rows")
        return _differs(difference)

    def _query(self, sql: str) -> exp.Query:
        query = self._read(sql)
        assert not isinstance(query, str)
        return query

    def _empty_sandbox(self) -> SQLiteSandbox:
        def quoted(name: str) -> str:
            return exp.to_identifier(name, quoted=True).sql(DIALECT)

        return SQLiteSandbox(
            ";".join(
                f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, own))})"
                for name, own in self._tables.items()
            )
        )


def _differs(difference: Difference) -> CheckResult:
    hint = "Check the filters, joins and grouping. Duplicates count."
    if difference.error:
        evidence = f"it fails: {difference.error}"
    elif difference.misordered:
        evidence, hint = "the rows are right, and their order is not", "Check the ORDER BY."
    else:
        # The missing rows are only counted: an agent that saw them could select them as literals.
        evidence = (
            f"{difference.missing} of {difference.expected} expected rows are missing, "
            f"and {difference.unexpected} are unexpected"
        )
    if difference.examples:
        evidence += f", such as {', '.join(show(list(row)) for row in difference.examples)}"
    if difference.varied:
        evidence = f"it is right on this data only. With other rows in the tables, {evidence}"
        hint += " Take every value from the tables, and give a LIMIT an ORDER BY."
    return CheckResult.failed(evidence, hint)


# What can be told of a query without running it.


def sql_in(output: str) -> str:
    """The query that an output holds, without the code fence that a model may put around it."""
    # In ```SELECT 1```, the first word names no language.
    spaced = re.sub(r"(?i)\A\s*```(?=select\b|with\b)", "```\n", output)
    return unfenced(spaced).strip()


@lru_cache(16)
def _to_run(output: str) -> str:
    """`EXISTS (SELECT * FROM` becomes `EXISTS (SELECT 1 FROM`, where that means the same.

    SQLite reads no column for that star, yet asks leave for each, the unlisted ones too.
    """
    sql = sql_in(output)
    query = _read_query(sql)
    if isinstance(query, str):
        return sql
    spans = [span for test in query.find_all(exp.Exists) if (span := _idle_star(test.this))]
    for start, end in sorted(spans, reverse=True):
        sql = f"{sql[:start]} 1 {sql[end + 1 :]}"
    return sql


def _idle_star(query: object) -> tuple[int, int] | None:
    """Where the `*` or `orders.*` stands in a query whose columns cannot affect its row count."""
    if not isinstance(query, exp.Select) or len(query.expressions) != 1:
        return None
    (column,) = query.expressions
    # With DISTINCT, or a GROUP BY 2, they can.
    by_place = any(
        not it.find(exp.Column)
        for clause in (query.args.get("group"), query.args.get("order"))
        for it in (clause.expressions if clause else ())
    )
    if not column.is_star or query.args.get("distinct") or by_place:
        return None
    parts = column.parts if isinstance(column, exp.Column) else [column]
    sources = {it.alias_or_name for it in query.find_all(exp.Table, exp.Subquery)}
    if len(parts) > 1 and parts[-2].name not in sources:
        return None
    return parts[0].meta["start"], parts[-1].meta["end"]


def _read_query(sql: str) -> exp.Query | str:
    """The one read-only statement in `sql`, or why there is none."""
    if sql.lstrip().startswith("```"):
        return "it has text after its code fence, or the fence is not closed"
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


def _unknown_tables(query: exp.Query, tables: Tables) -> list[str]:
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


def _column_problem(query: exp.Query, tables: Tables) -> str | None:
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


def _has_star(query: exp.Query) -> bool:
    """COUNT(*) reads no column. A natural join, like a star, reads some that it does not name."""
    natural = any(join.method == "NATURAL" for join in query.find_all(exp.Join))
    return natural or any(
        not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star)
    )


def _around_last_sort_key(sql: str) -> tuple[str, str] | None:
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


def _allowed_constants(ddl: str) -> Hints:
    """A CHECK refuses made-up values, so one that it lists and no row has must be tried by name."""
    try:
        statements = sqlglot.parse(ddl, dialect=DIALECT)
    except (SqlglotError, RecursionError):
        return []
    checks = (it for each in statements if each for it in each.find_all(exp.CheckColumnConstraint))
    return [hint for check in checks for hint in _compared_constants(check)]


def _compared_constants(query: exp.Expr) -> Hints:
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
