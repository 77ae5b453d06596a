"""A result layer's notes as one word, which the metadata of any format can hold.

QGIS imports this file, so it keeps to the standard library and Python 3.9.
"""

from __future__ import annotations

import base64
import json
import re
import zlib
from typing import Any

MARK = "AgriSeg-notes:"
MOST_BYTES = 2**26


def pack(notes: dict[str, Any]) -> str:
    return MARK + base64.urlsafe_b64encode(zlib.compress(json.dumps(notes).encode())).decode()


def unpack(word: str) -> dict[str, Any]:
    packed = base64.urlsafe_b64decode(word.removeprefix(MARK))
    return json.loads(zlib.decompressobj().decompress(packed, MOST_BYTES))


def find(text: str) -> str | None:
    """The first such word in any text."""
    found = re.search(MARK + r"[\w=-]+", text)
    return found[0] if found else None
