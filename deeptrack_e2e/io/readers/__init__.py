"""One reader for each kind of video. Each is imported only when its kind is opened."""
