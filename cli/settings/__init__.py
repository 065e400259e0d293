"""Settings from flags, the environment, `.env`, `rubric.toml` and `~/.rubric/config.json`."""

from .merge import Loaded, llm_options, load_settings
from .variables import environment

__all__ = ["Loaded", "environment", "llm_options", "load_settings"]
