"""Data types, redaction and errors. Nothing here does I/O."""
