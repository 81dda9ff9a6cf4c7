"""From labelled rows to a probe: the paper's section 3.3."""
