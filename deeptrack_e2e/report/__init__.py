"""Pictures, movies and pages of results."""
