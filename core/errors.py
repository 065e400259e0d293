"""Why Rubric could not run. A target's failure is data, and never one of these."""


class RubricError(Exception):
    """A cause and its remedy, shown as one message with no traceback."""

    exit_code = 2

    def __init__(self, message: str, hint: str = "") -> None:
        from .urls import mask_urls  # here, so that `rubric --help` compiles no patterns

        # Many messages quote a URL as it was typed.
        message, hint = mask_urls(message), mask_urls(hint)
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class UsageError(RubricError):
    """A flag, setting or rubric is wrong."""


class DocumentError(RubricError):
    """The OpenAPI document is missing, unreadable or past a limit."""


class TargetError(RubricError):
    """The target cannot be reached, or this machine cannot open enough connections to it."""


class LoginError(RubricError):
    """The target refused the login."""


class StoreError(RubricError):
    """A report or database cannot be read or written."""
