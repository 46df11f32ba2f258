"""One loader for zoo names and files."""

from os import PathLike

from deeptrack_e2e._tensorflow import keras
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.models.base import Tracker
from deeptrack_e2e.runtime import registry


def load(model: str | PathLike[str]) -> Tracker:
    """A zoo model by name, or a `.keras` file that a tracker saved. No code in the file is run."""
    path = registry.locate(model)
    try:
        # Absolute, so that Keras never takes the name for an address.
        loaded = keras.saving.load_model(path.absolute(), safe_mode=True)
    except InputError:
        raise
    except Exception as error:  # Keras has no error of its own for a damaged file.
        raise InputError(f"{path} is damaged or is not a saved tracker ({type(error).__name__})") from error
    if not isinstance(loaded, Tracker):
        raise InputError(f"{path} is a Keras model, but not one of this package's trackers")
    return loaded
