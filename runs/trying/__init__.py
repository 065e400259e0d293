"""The parts of `rubric try`."""
