"""Cells, by the segmenter."""
