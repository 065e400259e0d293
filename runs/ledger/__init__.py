"""What a run has created, on disk, and how it is deleted. Needs no document."""
