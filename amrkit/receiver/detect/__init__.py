"""From spectrograms to where signals are."""
