"""One self-contained HTML page on what a fit chose, and why."""

from suchlike.training.report.page import (
    check_report_destination,
    of_comparison,
    of_model,
    write_report,
)

__all__ = ["check_report_destination", "of_comparison", "of_model", "write_report"]
