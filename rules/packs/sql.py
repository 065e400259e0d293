"""A rubric for a query that an agent wrote."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

from sqlglot import exp

from ..context import Context
from ..evidence import show
from ..model import CheckResult, Rubric, Rule, rubric
from ..sandboxes import QueryError, SQLiteSandbox
from ..sandboxes.sqlite import Difference
from .sql_reading import (
    DIALECT,
    around_last_sort_key,
    column_problem,
    compared_constants,
    has_star,
    read_query,
    unknown_tables,
)

VARIATIONS = 40
_LAST_RUN = "sql_safe.run"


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

    def rule(
        id: str,
        name: str,
        check: Callable[[str, Context], CheckResult],
        after: Callable[[str, Context], bool] | None,
        slow: bool = False,
    ) -> Rule:
        return Rule(id, name, check, required=True, when=after, slow=slow)

    rules = [
        rule("read-only", "One read-only statement", sql.read_only, None),
        rule("tables", "Known tables", sql.known_tables, sql.is_query),
        rule("columns", "Known columns", sql.known_columns, sql.names_tables),
        rule("no-star", "No SELECT *", sql.no_star, sql.is_query),
        rule("runs", "It runs", sql.runs, sql.may_run, slow=True),
    ]
    if columns is not None:
        rules.append(rule("result-columns", "Expected columns", sql.result_columns, sql.ran))
    if reference_query is not None:
        rules.append(rule("result-rows", "The reference's rows", sql.result_rows, sql.ran, True))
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
        self._reference = reference
        self._columns = columns
        self._variations = variations
        self._read = lru_cache(16)(read_query)
        listed = (f"{name}({', '.join(own)})" for name, own in self._tables.items())
        self._use_only = f"Use only {', '.join(listed)}."

    def is_query(self, sql: str, context: Context) -> bool:
        return not isinstance(self._read(sql), str)

    def names_tables(self, sql: str, context: Context) -> bool:
        return self.is_query(sql, context) and not unknown_tables(self._query(sql), self._tables)

    def may_run(self, sql: str, context: Context) -> bool:
        """What fails here could read what the schema leaves out, and evidence would show it."""
        if not self.names_tables(sql, context):
            return False
        query = self._query(sql)
        return not has_star(query) and not column_problem(query, self._tables)

    def ran(self, sql: str, context: Context) -> bool:
        return _LAST_RUN in context.notes

    def read_only(self, sql: str, context: Context) -> CheckResult:
        query = self._read(sql)
        if isinstance(query, str):
            return CheckResult.failed(query, "Give one SELECT statement, with nothing around it.")
        return CheckResult.passed("one SELECT")

    def known_tables(self, sql: str, context: Context) -> CheckResult:
        if unknown := unknown_tables(self._query(sql), self._tables):
            return CheckResult.failed(f"unknown table {', '.join(unknown)}", self._use_only)
        return CheckResult.passed("every table is known")

    def known_columns(self, sql: str, context: Context) -> CheckResult:
        if problem := column_problem(self._query(sql), self._tables):
            return CheckResult.failed(
                problem,
                f"{self._use_only} Put text in single quotes,"
                " and name the table of a column that several have.",
            )
        return CheckResult.passed("every column is known")

    def no_star(self, sql: str, context: Context) -> CheckResult:
        if has_star(self._query(sql)):
            return CheckResult.failed("it has SELECT * or a NATURAL JOIN", "Name the columns.")
        return CheckResult.passed("it names its columns")

    def runs(self, sql: str, context: Context) -> CheckResult:
        try:
            # The parser knows only the listed columns, and SQLite may bind a name to another.
            result = (context.sandbox or self._empty_sandbox()).query(sql, self._tables)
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
        queries = (self._read(self._reference), self._query(sql))
        hints = [
            it
            for query in queries
            if not isinstance(query, str)
            for it in compared_constants(query)
        ]
        tie_break = around_last_sort_key(self._reference)
        try:
            difference = context.sandbox.compare(
                sql, self._reference, tie_break, hints, self._variations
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
