"""From detections to transmissions and emitters, across blocks."""
