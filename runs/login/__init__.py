"""Getting credentials without code, and keeping them fresh."""

from .curl import curl_arguments
from .parts import given_credentials
from .session import Login
from .start import log_in

__all__ = ["Login", "curl_arguments", "given_credentials", "log_in"]
