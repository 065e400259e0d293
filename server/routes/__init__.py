"""The routes of the verify API and of the workspace."""
