from .compiling import kernel
from .errors import HybridoptError, InputError, PluginError, SearchError
from .estimators import HybridRegressor, SklearnModel
from .explanation.explain import explain
from .exporters import export
from .i18n import Message, speaking, tr
from .inverse.design import design
from .model import Model
from .predictors.member import get_model
from .protocols import (
    Arrays,
    Capabilities,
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
from .reports.comparison.folder import write_comparison
from .reports.design import write_design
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
from .trained.file import load
from .trained.model import TrainedModel
from .tuning.combine import combine
from .tuning.run import Run

__all__ = [
    "INFEASIBLE",
    "Arrays",
    "Capabilities",
    "Choice",
    "Fitness",
    "Floats",
    "HybridRegressor",
    "HybridoptError",
    "Indices",
    "InputError",
    "Integer",
    "Message",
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
    "speaking",
    "tr",
    "write_comparison",
    "write_design",
    "write_explanation",
    "write_run",
]
