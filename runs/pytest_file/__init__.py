"""`rubric report --pytest`: a test for each finding, which needs httpx and nothing of Rubric."""
