"""A sweep's results as text, CSV, figures and one page."""
