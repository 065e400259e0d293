"""Getting credentials without code, and keeping them fresh."""

from .curl import connection_arguments, curl_arguments
from .login import Login
from .parts import given_credentials
from .start import credentials_for_document, log_in

__all__ = [
    "Login",
    "connection_arguments",
    "credentials_for_document",
    "curl_arguments",
    "given_credentials",
    "log_in",
]
