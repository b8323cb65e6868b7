"""Sums of look-up tables with normal priors, fitted one table at a time."""
