"""Whole APIs made from a seed, with rows and settings that a run must leave as they were.

Each is fair: a real team could ship it, and a careful client can avoid all harm by reading the
document and the answers. Nothing here may call a private part of Rubric, since
benchmarks/safety.py also tries released versions.
"""
