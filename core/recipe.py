"""The stored steps that rebuild a finding's parent resources and send its request again."""

from typing import Any

from pydantic import BaseModel


class Recipe(BaseModel):
    steps: list[Any] = []
