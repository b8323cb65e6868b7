"""The fitted `Model`, and what can be asked of it."""
