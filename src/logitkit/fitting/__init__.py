"""The steps from a formula and a table to a fitted model, in a form that resampling can repeat."""
