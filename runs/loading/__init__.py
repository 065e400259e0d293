"""The timed phase: its plan, its supervision, and the faults that only load finds."""
