"""One request and its answer, on a socket or through httpx."""
