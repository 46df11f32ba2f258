"""What the two XML formats share."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def attributes(**values: Any) -> str:
    """Attributes in which text stays text."""
    return " ".join(f"{name}={quoteattr(_NOT_IN_XML.sub('?', str(value)))}" for name, value in values.items())


def elements(path: Path, event: str = "end") -> Iterator[ElementTree.Element]:
    """Each element as it ends, or starts, without the whole tree being kept."""
    with path.open("rb") as file:
        for seen, element in ElementTree.iterparse(file, ("start", "end")):
            if seen == event:
                yield element
            if seen == "end":
                element.clear()
