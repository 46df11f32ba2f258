"""Reading videos and writing results."""
