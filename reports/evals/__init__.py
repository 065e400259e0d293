"""Storing, showing and comparing the runs of scenario suites."""
