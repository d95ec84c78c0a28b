"""Named methods, the model file and its migrations."""
