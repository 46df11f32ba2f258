"""`track`, `track_many` and `link`, for models and inputs by any name."""
