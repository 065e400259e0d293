"""Gives a request real IDs, guards it, sends it, and learns whose row it made."""
