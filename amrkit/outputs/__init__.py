"""What `amrkit classify` makes of the signals found: table, JSON, annotations and picture."""
