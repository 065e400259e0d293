"""Renders and stores a `Run`."""
