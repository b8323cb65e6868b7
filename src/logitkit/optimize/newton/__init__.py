"""Newton's method for unpenalised and ridge fits, with its kinds of curvature."""
