"""How a replay ends early."""


class CannotTellError(Exception):
    """Nothing shows whether the fault is still there. The message says why."""
