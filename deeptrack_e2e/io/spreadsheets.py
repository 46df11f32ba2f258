"""Text that a spreadsheet would run as a formula gets an apostrophe, and loses it when it is read."""

import re
from typing import Any

# With the apostrophes before it, so that text which had one of its own gets that one back.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def as_spreadsheet_text(value: Any) -> Any:
    """A cell as it is written."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def from_spreadsheet_text(value: Any) -> Any:
    """A cell as it was before it was written."""
    return value[1:] if isinstance(value, str) and value.startswith("'") and _FORMULA.match(value) else value
