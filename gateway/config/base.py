"""What every part of the config is made of."""

from msgspec import Struct


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the config file. To refuse a value, raise InputError in `__post_init__`."""


class Secret:
    """Text that stays out of logs. In the config: the text itself, `env:NAME` or `file:PATH`."""

    def __init__(self, text: str) -> None:
        self._text = text

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return "<secret>"
