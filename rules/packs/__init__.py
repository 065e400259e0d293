"""Ready-made rubrics that take arguments: safe SQL, and a refund policy."""

from .refund import RefundOrder, RefundPolicy, check_refund
from .sql import sql_in, sql_safe

__all__ = ["RefundOrder", "RefundPolicy", "check_refund", "sql_in", "sql_safe"]
