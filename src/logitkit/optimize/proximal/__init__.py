"""Proximal Newton for lasso, elastic-net and bounded fits."""
