"""What does the paper's model say? Its inference, its likelihood and its fit."""

from . import counts
from .model import FactorGraph, gold_features
