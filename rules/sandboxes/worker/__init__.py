"""The sandbox's process. It runs with the standard library alone, so it imports nothing above."""
