"""Objectives that are not a plain sum over rows."""
