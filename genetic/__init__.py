"""Super-cumulants: linear combinations of features, learned by a genetic algorithm."""

from genetic.transformer import SuperCumulants

__all__ = ["SuperCumulants"]
