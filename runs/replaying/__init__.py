"""Sends a stored finding again, through the guard, and judges the answer."""
