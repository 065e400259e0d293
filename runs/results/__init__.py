"""Turns what was measured into verdicts, and into one redacted Run."""
