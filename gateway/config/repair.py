"""How bad readings are repaired."""

from gateway.config.base import Section


class Repair(Section, frozen=True, kw_only=True):
    """The [repair] table."""

    #: When false, faults are still flagged, but nothing is imputed.
    enabled: bool = True
