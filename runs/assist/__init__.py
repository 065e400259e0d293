"""Where an LLM helps a run: proposals, repairs, judging and diagnoses."""
