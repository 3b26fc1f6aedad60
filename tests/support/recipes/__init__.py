"""For each operator, a recipe that adds a random valid node of it to a graph, in any operator set and type."""

from recipes import attention, control, elementwise, indexing, layers, quantized, reductions, shapes, signals
from recipes.step import RECIPES

__all__ = [
    "RECIPES",
    "attention",
    "control",
    "elementwise",
    "indexing",
    "layers",
    "quantized",
    "reductions",
    "shapes",
    "signals",
]
