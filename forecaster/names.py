"""The names of the training methods. Imports nothing, so a config can be checked cheaply."""

METHOD_NAMES = ("bp", "pso-bp", "apso-bp", "ga-bp", "ga-lm", "woa-bp", "ga-woa-bp")
DEFAULT_METHOD = "pso-bp"
YEARLY_METHOD_NAMES = ("default", "hja-bpnn", "rsbp", "bp", "gm11", "last-year", "trend")


def method_name(text: str) -> str:
    """The name that `text` spells, in any letter case."""
    name = text.strip().lower().replace("_", "-")
    if name not in METHOD_NAMES:
        raise ValueError(f"unknown method {text!r}: choose from {', '.join(METHOD_NAMES)}")
    return name
