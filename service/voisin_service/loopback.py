"""Which hosts are this machine's own."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    """Names are never resolved, since a stranger's name can be made to point here."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
