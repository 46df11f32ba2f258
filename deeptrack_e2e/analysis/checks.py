"""Numbers that users give."""

import math

from deeptrack_e2e.errors import InputError


def check_positive(**values: float | None) -> None:
    """Refuse any that is given and is not above 0."""
    for name, value in values.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"the {name.replace('_', ' ')} must be above 0; got {value}")
