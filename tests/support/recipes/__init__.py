"""For each operator, a recipe that adds a random valid node of it to a graph, in any operator set and type."""

from tests.support.recipes import (
    attention,
    control,
    elementwise,
    indexing,
    layers,
    optimized,
    quantized,
    quantized_layers,
    reductions,
    retired,
    shapes,
    signals,
)
from tests.support.recipes.step import RECIPES

__all__ = [
    "RECIPES",
    "attention",
    "control",
    "elementwise",
    "indexing",
    "layers",
    "optimized",
    "quantized",
    "quantized_layers",
    "reductions",
    "retired",
    "shapes",
    "signals",
]
