"""What the package raises and warns."""


class InputError(ValueError):
    """Something that the user gave can't be used. The message is one line and names the cause."""


class RangeWarning(UserWarning):
    """The video is outside what the model was trained for. The message gives the remedy."""
