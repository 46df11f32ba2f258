"""What the `train` commands do. These use the models, and the models use the rest of `training`."""
