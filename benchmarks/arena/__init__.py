"""Runs an API tester against a fresh, isolated server, and counts what happened on the wire.

`play` makes one run and leaves its evidence in a folder. `score` reads that folder.
"""
