"""From frames, masks or tables to detections."""
