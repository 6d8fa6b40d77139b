"""Compiled kernels and trainers for dense networks, open to any model plugin."""

from hybridopt.nets.architecture import Architecture
from hybridopt.nets.model import NetworkModel, Sizes, hidden_setting, spread_weights, trainer_setting
from hybridopt.nets.network import Network, predict_population
from hybridopt.nets.rbm import RBM, train_rbm
from hybridopt.nets.search_space import LAYERS, piece_options
from hybridopt.nets.training import NetworkWeights, Trainer, Training, train

__all__ = [
    "LAYERS",
    "RBM",
    "Architecture",
    "Network",
    "NetworkModel",
    "NetworkWeights",
    "Sizes",
    "Trainer",
    "Training",
    "hidden_setting",
    "piece_options",
    "predict_population",
    "spread_weights",
    "train",
    "train_rbm",
    "trainer_setting",
]
