"""Getting credentials without code, and keeping them fresh."""
