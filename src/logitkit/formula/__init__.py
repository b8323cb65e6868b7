"""From a formula's text to a design matrix."""
