"""Divisions and buds."""

LINEAGES = ("none", "division", "budding")
# Columns that a model of yeast may lend: the direction in which it sees each cell's neck.
NECK = ("neck_y", "neck_x")
