"""Views of finished results: text, HTML and JSON."""

from logitkit.report.summary import Summary

__all__ = ["Summary"]
