"""What the package raises and warns."""

import warnings
from collections.abc import Collection, Iterable


class InputError(ValueError):
    """Something that the user gave can't be used. The message is one line and names the cause."""


class RangeWarning(UserWarning):
    """The video is outside what the model was trained for, or what can be linked. The message says how."""


def check_choice(name: str, value: object, allowed: Collection[str]) -> None:
    """Refuse a value that is not among those allowed."""
    if value not in tuple(allowed):
        raise InputError(f"{name} must be one of {', '.join(allowed)}; got {value!r}")


def warn(messages: Iterable[str]) -> None:
    """Warn the caller's caller of what a run noticed."""
    for message in messages:
        warnings.warn(message, RangeWarning, stacklevel=3)
