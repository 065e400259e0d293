"""Finds a working request for each operation, with real IDs and without harm to existing data."""
