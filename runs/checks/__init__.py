"""The faults that must be looked for, one to a file."""
