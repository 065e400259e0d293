"""The dashboard and `/v1/verify`."""
