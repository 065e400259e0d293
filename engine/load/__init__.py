"""One shard of a timed phase: it paces, sends, checks and counts."""
