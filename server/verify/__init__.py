"""POST /v1/verify, with its keys, its audit log and their pages."""
