"""Starts shards in processes or on other machines, and merges what they count."""
