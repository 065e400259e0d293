"""LLM providers, behind one exit that redacts."""
