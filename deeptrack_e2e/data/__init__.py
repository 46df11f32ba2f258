"""The plain types that every step shares."""
