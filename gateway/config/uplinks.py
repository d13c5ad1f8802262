"""MQTT topics and payloads other than Pondwatch's own."""

from gateway.config.base import Section


class Uplink(Section, frozen=True, kw_only=True):
    topic: str
