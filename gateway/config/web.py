"""The local page."""

from gateway.config.base import Section


class Web(Section, frozen=True, kw_only=True):
    """The [web] table."""

    enabled: bool = True
    listen: str = "127.0.0.1:8080"
