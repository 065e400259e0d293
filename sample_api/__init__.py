"""A small shop to point Rubric at. `uvicorn sample_api:app` serves it, planted faults included."""

from .account import PASSWORD, USERNAME, USERS_FILE
from .application import FAULTS, create_app

__all__ = ["FAULTS", "PASSWORD", "USERNAME", "USERS_FILE", "app", "create_app"]

app = create_app()
