"""Views of finished results: text, Markdown, LaTeX, JSON, plots and HTML."""

from logitkit.report.evaluation import Evaluation
from logitkit.report.summary import Summary

__all__ = ["Evaluation", "Summary"]
