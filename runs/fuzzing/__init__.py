"""Mutates working requests, and follows up what the server makes of them."""
