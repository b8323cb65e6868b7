"""Flexible models, whose terms the data choose."""
