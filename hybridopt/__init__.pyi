from .compiling import kernel
from .errors import HybridoptError, InputError, PluginError, SearchError
from .model import Model
from .protocols import (
    Arrays,
    Fitness,
    Indices,
    Optimizer,
    Predictor,
    Preparation,
    Problem,
    Proposals,
    Rows,
    Shape,
    Split,
    SurrogateModel,
    WeightSpace,
)
from .registry import Plugin, get_fitness, get_optimizer, hookimpl
from .search.minimize import OptimizeResult, minimize
from .settings import Settings, setting
from .space import Choice, Floats, Integer, Real, Variable
from .tuning.combine import combine
from .tuning.member import get_model
from .tuning.model_file import load
from .tuning.run import Run
from .tuning.trained import TrainedModel

__all__ = [
    "Arrays",
    "Choice",
    "Fitness",
    "Floats",
    "HybridoptError",
    "Indices",
    "InputError",
    "Integer",
    "Model",
    "OptimizeResult",
    "Optimizer",
    "Plugin",
    "PluginError",
    "Predictor",
    "Preparation",
    "Problem",
    "Proposals",
    "Real",
    "Rows",
    "Run",
    "SearchError",
    "Settings",
    "Shape",
    "Split",
    "SurrogateModel",
    "TrainedModel",
    "Variable",
    "WeightSpace",
    "combine",
    "get_fitness",
    "get_model",
    "get_optimizer",
    "hookimpl",
    "kernel",
    "load",
    "minimize",
    "setting",
]
