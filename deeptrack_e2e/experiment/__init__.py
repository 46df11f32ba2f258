"""`analyze`: from the tracks of many videos to tables, figures and comparisons of conditions."""
