"""What does the paper's model say? Its inference, its likelihood and its fit."""

from .model import FactorGraph, gold_features

__all__ = ["FactorGraph", "gold_features"]
