"""Modbus devices and the links that reach them."""

from gateway.config.base import Section


class Device(Section, frozen=True, kw_only=True):
    port: str
    unit: int = 1


class Probe(Device, frozen=True, kw_only=True):
    profile: str
    poll_seconds: float = 30.0


class Coil(Device, frozen=True, kw_only=True):
    coil: int = 0


class Modbus(Section, frozen=True, kw_only=True):
    """The [modbus] table."""
