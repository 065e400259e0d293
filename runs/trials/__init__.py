"""Experiments on fresh rows of the run's own, for the checks of faults that answer 200."""
