"""The API under test: where it is, how to log in, and the one way to send to it."""
