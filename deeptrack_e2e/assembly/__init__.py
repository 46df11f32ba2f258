"""From a model and the user's options to a pipeline."""
