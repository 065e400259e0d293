"""The TLS settings for a target, shared by the fast path and httpx."""

import os
import ssl
from functools import lru_cache

from ...core.errors import UsageError
from ...core.target import Transport


def tls_context(transport: Transport) -> ssl.SSLContext:
    return _context(
        transport.allow_self_signed,
        transport.ca_file,
        transport.client_cert,
        transport.client_key,
        transport.http2,
        os.getcwd(),  # the files may be named from here
    )


@lru_cache(maxsize=8)  # reading the trusted certificates takes tens of milliseconds
def _context(
    unverified: bool,
    ca_file: str | None,
    cert: str | None,
    key: str | None,
    http2: bool,
    folder: str,
) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2", "http/1.1"] if http2 else ["http/1.1"])
    if unverified:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif ca_file:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an intermediate will do, as in curl
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            raise UsageError(
                f"Cannot read certificates from {ca_file}: {error.strerror}",
                "Give a PEM file that holds the certificate of the target's issuer.",
            ) from error
    else:
        import certifi

        context.load_default_certs()
        context.load_verify_locations(certifi.where())  # some Pythons see no system store
    if cert:
        try:
            context.load_cert_chain(cert, key, password="")  # or OpenSSL would prompt for one
        except OSError as error:
            raise UsageError(
                f"Cannot use the client certificate {cert}: {error.strerror}",
                "Give a PEM certificate and its own private key, without a passphrase.",
            ) from error
    return context
