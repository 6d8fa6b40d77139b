"""LSTM and GRU networks, on the products, activations and Adam of the dense ones."""

from hybridopt.nets.recurrent.architecture import RecurrentArchitecture
from hybridopt.nets.recurrent.network import RecurrentNetwork
from hybridopt.nets.recurrent.training import train_recurrent

__all__ = ["RecurrentArchitecture", "RecurrentNetwork", "train_recurrent"]
