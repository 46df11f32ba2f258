"""Divisions and buds."""
