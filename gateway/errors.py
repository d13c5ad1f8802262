"""Errors whose text is meant for the user."""


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names the cause and the fix."""


class DeliveryError(Exception):
    """A receiver did not take an output, so it stays in the outbox. Never holds a secret."""

    def __init__(self, message: str, retry_after_s: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s
