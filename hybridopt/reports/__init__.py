"""Workbooks, figures and pages. Each takes a finished result and only shows it."""
