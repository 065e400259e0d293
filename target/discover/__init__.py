"""From what the user typed to the API's operations and the origin to send them to."""

from .find import Discovered, find_api

__all__ = ["Discovered", "find_api"]
