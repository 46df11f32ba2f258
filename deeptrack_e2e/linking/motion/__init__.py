"""Links by a model of motion and appearance that is fitted to the video."""
