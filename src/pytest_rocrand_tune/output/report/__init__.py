"""`report.html` and `summary.md`, made from results alone."""
