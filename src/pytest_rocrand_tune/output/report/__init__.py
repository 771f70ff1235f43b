"""Renders report.html and summary.md from stored results, and the plots of comparison.html."""
