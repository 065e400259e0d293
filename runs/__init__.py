"""Workflows that join the parts: reach, load, fuzz, replay, diagnose."""
