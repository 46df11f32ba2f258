"""The time-symmetric segmenter and tracker."""
