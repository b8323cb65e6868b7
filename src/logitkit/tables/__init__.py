"""From files and frames to typed columns, and from those to a design matrix."""
