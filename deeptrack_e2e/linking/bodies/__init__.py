"""Links masks in 3D by their overlap and volume, and finds those that divide."""
