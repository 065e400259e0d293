"""Which operations make resources, and which need their keys."""

from .build import build_graph
from .graph import Graph
from .model import Effect, Kind, Need, Node

__all__ = ["Effect", "Graph", "Kind", "Need", "Node", "build_graph"]
