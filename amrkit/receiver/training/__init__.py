"""Makes the shipped model from simulated scenes."""
