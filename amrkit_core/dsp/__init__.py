"""Spectra, symbol rate, timing, carrier, equaliser and likelihood, on plain arrays."""
