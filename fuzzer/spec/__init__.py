"""Turns every OpenAPI dialect into one form, once."""
