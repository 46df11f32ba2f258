"""The road from a video to entities, without TensorFlow."""
