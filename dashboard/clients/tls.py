import ssl
from functools import cache


@cache
def system_certificates() -> ssl.SSLContext:
    """So that a company's own authority is trusted too. Loading them is slow."""
    return ssl.create_default_context()
