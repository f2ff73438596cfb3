"""A fitted model as one HTML file that works offline."""

from exactpca.report.page import write_report

__all__ = ["write_report"]
