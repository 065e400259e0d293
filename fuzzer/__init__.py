"""Reads OpenAPI documents and makes cases from them. Sends nothing."""
