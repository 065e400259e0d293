"""Sends requests and counts answers. Knows nothing of OpenAPI or of LLMs."""
