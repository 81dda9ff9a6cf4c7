"""Writing rows and labelling them with no gold labels: the paper's sections 3.1 and 3.2."""
