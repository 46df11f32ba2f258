"""From raw pixels to what the networks see."""
