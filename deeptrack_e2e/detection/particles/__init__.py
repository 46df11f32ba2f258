"""Spots, beads and rings, by the MVAE."""
