"""From a case's values to the bytes that travel, and back to what a server reads in them."""

from .request import encode, template
from .styles import Unsendable

__all__ = ["Unsendable", "encode", "template"]
