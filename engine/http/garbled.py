"""The error of every reader of an answer."""


class GarbledError(Exception):
    """The answer is not HTTP, or is past a limit."""
