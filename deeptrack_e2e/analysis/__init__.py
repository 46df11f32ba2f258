"""From tracks to answers: motion, growth, lineage and corrections."""
