"""The errors that users can put right themselves, and messages that each interface words in its own way.

QGIS imports this file, so it keeps to the standard library and Python 3.9.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Mention:
    """An option in a message. It is `--min-area` in a shell, `min_area` in Python, and a label in QGIS."""

    option: str


class Message:
    """Text that mentions options, from a template string: `Message(t"Raise {Mention('cell')}.")`.

    The pieces may also be plain values, mentions or other messages. They are joined as they are.
    """

    def __init__(self, *pieces: object) -> None:
        self.parts = tuple(part for piece in pieces for part in _split(piece))

    def spell(self, spell_option: Callable[[str], str]) -> str:
        """As one line, although a library's message that it quotes may have several."""
        words = [spell_option(part.option) if isinstance(part, Mention) else part for part in self.parts]
        return " ".join("".join(words).splitlines())

    def __str__(self) -> str:
        return self.spell(lambda option: f"`{option}`")

    def to_json(self) -> list[Any]:
        return [{"option": part.option} if isinstance(part, Mention) else part for part in self.parts]

    @classmethod
    def from_json(cls, parts: list[Any]) -> Message:
        return cls(*(Mention(part["option"]) if isinstance(part, dict) else part for part in parts))


def _split(piece: Any) -> Iterator[str | Mention]:
    """A piece as plain texts and mentions. Python 3.9 has no template strings, so they are known by attribute."""
    if isinstance(piece, Mention):
        yield piece
    elif isinstance(piece, Message):
        yield from piece.parts
    elif isinstance(piece, InputError):
        yield from piece.message.parts
    elif hasattr(piece, "interpolations"):
        for part in piece:
            if isinstance(part, str):
                yield part
            elif part.conversion or part.format_spec:
                yield format(repr(part.value) if part.conversion == "r" else part.value, part.format_spec)
            else:
                yield from _split(part.value)
    else:
        yield str(piece)


class InputError(Exception):
    """Bad input. The message is one line that names the cause and the remedy."""

    def __init__(self, message: object) -> None:
        self.message = Message(message)
        super().__init__(self.message)


class SetupError(InputError):
    """Something is not installed. `option` names the part of the set-up that adds it."""

    def __init__(self, message: object, option: str = "") -> None:
        super().__init__(message)
        self.option = option


class UnreadableError(InputError):
    """A raster that the engine cannot open. QGIS may be able to."""

    def __init__(self, message: object, path: str = "") -> None:
        super().__init__(message)
        self.path = path
