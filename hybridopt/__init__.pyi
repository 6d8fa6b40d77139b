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
from .reports.comparison_folder import write_comparison
from .reports.design_report import write_design
from .reports.explanation import write_explanation
from .reports.run_folder import write_run
from .search.blas import single_threaded
from .search.constraints import INFEASIBLE
from .search.minimize import OptimizeResult, minimize
from .settings import Settings, setting
from .space import Choice, Floats, Integer, Real, Variable
from .studies.bench import bench
from .studies.compare import compare
from .studies.sampler import MetaheuristicSampler
from .tuning.combine import combine
from .tuning.member import get_model
from .tuning.model_file import load
from .tuning.regressor import HybridRegressor
from .tuning.run import Run
from .tuning.sklearn_model import SklearnModel
from .tuning.trained import TrainedModel
from .uses.design import design
from .uses.explain import explain
from .uses.export import export

__all__ = [
    "INFEASIBLE",
    "Arrays",
    "Choice",
    "Fitness",
    "Floats",
    "HybridRegressor",
    "HybridoptError",
    "Indices",
    "InputError",
    "Integer",
    "MetaheuristicSampler",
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
    "SklearnModel",
    "Split",
    "SurrogateModel",
    "TrainedModel",
    "Variable",
    "WeightSpace",
    "bench",
    "combine",
    "compare",
    "design",
    "explain",
    "export",
    "get_fitness",
    "get_model",
    "get_optimizer",
    "hookimpl",
    "kernel",
    "load",
    "minimize",
    "setting",
    "single_threaded",
    "write_comparison",
    "write_design",
    "write_explanation",
    "write_run",
]
