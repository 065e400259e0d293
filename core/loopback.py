"""Whether a host name or address means this machine alone."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    """Looks nothing up: a name other than `localhost` could come to mean anything."""
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
