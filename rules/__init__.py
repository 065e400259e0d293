"""One rule engine and one scorer, for responses and for model output."""
