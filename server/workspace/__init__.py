"""Organisations, and their registry of packs. Every action checks its caller itself."""
