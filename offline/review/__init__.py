"""An audit log with its labels, and the page on which a person adds to them."""
