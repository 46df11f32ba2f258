"""Links masks by their outlines, and finds those that divide."""
