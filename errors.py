"""The errors that users can put right themselves."""


class InputError(Exception):
    """Bad input. The message is one line that names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        # Library messages quoted in ours may span lines.
        super().__init__(" ".join(message.splitlines()))


class SetupError(InputError):
    """Something is not installed. `option` names the part of the set-up that adds it."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


class UnreadableError(InputError):
    """A raster that the engine cannot open. QGIS may be able to."""

    def __init__(self, message: str, path: str = "") -> None:
        super().__init__(message)
        self.path = path
