"""What every package of amrkit shares, with no knowledge of any of them."""
