"""Places where a rule can try an output without harm."""

from .sqlite import QueryError, QueryResult, SQLiteSandbox

__all__ = ["QueryError", "QueryResult", "SQLiteSandbox"]
