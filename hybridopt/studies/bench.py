"""`bench`: the comparison of optimizers, on test functions."""

import hashlib
import inspect
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, Unpack

from hybridopt.errors import InputError, describe_exception, unknown_name
from hybridopt.files import PathLike, locked_folder
from hybridopt.i18n import tr
from hybridopt.keywords import BenchKeywords
from hybridopt.space import Bounds, Space
from hybridopt.studies import functions
from hybridopt.studies.experiment import Experiment, runs_in_words
from hybridopt.studies.functions import FunctionBenchmark
from hybridopt.studies.methods import listed, methods_for_functions, planned_contrasts, stated_settings
from hybridopt.studies.options import BenchOptions
from hybridopt.studies.results import Comparison
from hybridopt.studies.runner import Progress, run_study
from hybridopt.tuning.versions import versions_in_use

_EVALUATIONS_PER_VARIABLE = 500
_Suite = tuple[list[FunctionBenchmark], dict[str, Any], str]  # with its settings, and a description


def bench(
    optimizer: Any = None,
    suite: str | Callable[[Any], Any] = "classic",
    *,
    bounds: Bounds | None = None,
    settings: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    progress: Progress = None,
    stop: Event | None = None,
    **options: Unpack[BenchKeywords],
) -> Comparison:
    """Compare optimizers, and random search, on test functions.

    Parameters
    ----------
    optimizer : str, object, list or dict, optional
        Names or plugin objects. A dict gives them labels.
    suite : str or callable, default "classic"
        "classic", "bbob", your own function, or its "module:function".
    bounds : optional
        Of your own function: as for `minimize`, or one (low, high) for all `dim` variables.
    settings, out, progress, stop : optional
        As for `compare`.
    **options
        The fields of `BenchOptions`, such as `dim`, `budget`, `runs` and `instances`.

    Returns
    -------
    Comparison
        Its `results`, `contrasts`, `ranking` and `verdict`.
    """
    experiment = plan_bench(optimizer, suite, bounds, settings, **options)
    with locked_folder(out) if out else nullcontext() as folder:
        return run_study(experiment, folder, progress, stop)


def plan_bench(
    optimizer: Any = None,
    suite: Any = "classic",
    bounds: Bounds | None = None,
    settings: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Experiment:
    """Check every choice, before any run."""
    for name in "functions", "instances":
        keywords[name] = ",".join(map(str, listed(keywords.get(name)))) or None
    options = BenchOptions(**{name: value for name, value in keywords.items() if value is not None})
    suite = suite.lower() if isinstance(suite, str) and ":" not in suite else suite
    own = suite not in ("classic", "bbob")
    _refuse_misplaced(suite, own, bounds, options)
    twins, notes = dict[str, str](), list[str]()
    if own:
        benchmarks, shared, what = _own(suite, bounds, options)
    elif suite == "classic":
        benchmarks, shared, what = _classic(options, twins)
    else:
        options, (benchmarks, shared, what) = _bbob(options)
    stated, dimension = {*shared, *options.given()}, shared.setdefault("dim", options.dim)
    budget = options.budget or _EVALUATIONS_PER_VARIABLE * dimension
    methods = methods_for_functions(optimizer, settings or {}, options, budget, notes)
    budget = max(method.budget for method in methods)
    shared |= {"budget": budget, "iterations": options.iterations, "seed": options.seed, "tune": options.tune}
    if options.tune:
        shared["functions"] = [benchmark.name for benchmark in benchmarks]
    runs, count, iterations = runs_in_words(options.runs), len(methods), options.iterations
    return Experiment(
        benchmarks=benchmarks,
        methods=methods,
        pairs=planned_contrasts(methods, options.baseline or methods[1].label),
        options=options,
        settings=shared,
        measure=tr("best value") if own else tr("error"),
        summary=tr(t"{count} optimizers on {what}: {runs} each, of {iterations:,} generations.")
        if iterations
        else tr(t"{len(methods)} optimizers on {what}: {runs} each, of {budget:,} evaluations."),
        versions=versions_in_use([one.optimizer for one in methods], *(["ioh"] if suite == "bbob" else [])),
        floor=None if own else float(functions.TARGETS[-1]),
        twins=twins,
        stated=stated | stated_settings(methods),
        notes=notes,
    )


def _refuse_misplaced(suite: Any, own: bool, bounds: Bounds | None, options: BenchOptions) -> None:
    if own and isinstance(suite, str) and ":" not in suite:
        raise unknown_name(tr("suite"), suite, ["classic", "bbob", "module:function"])
    for wrong, message in [
        (options.instances and suite != "bbob", tr("@instances is for @suite=bbob.")),
        (not options.shift and suite != "classic", tr("@shift=false is for @suite=classic.")),
        (options.functions and own, tr("@functions is for the classic and bbob suites.")),
        (bounds is not None and not own, tr("@bounds is for a function of your own.")),
        (
            bounds is None and own,
            tr("Your function needs @bounds with its variables' lowest and highest values."),
        ),
        (options.dim < 2 and not own, tr("The test functions need at least @dim=2.")),
    ]:
        if wrong:
            raise InputError(message)


def _numbers(what: str, text: str, most: int, names: Sequence[str] = ()) -> list[int]:
    """The numbers that "1-3,F7,ackley" stands for."""
    numbers: list[int] = []
    for part in text.lower().split(","):
        if part in names:
            numbers.append(names.index(part) + 1)
        elif span := re.fullmatch(r"f?(\d+)(?:-f?(\d+))?", part):
            first, last = int(span[1]), int(span[2] or span[1])
            if not 1 <= first <= last <= most:
                raise InputError(tr(t"There is no {what} '{part}': the numbers go from 1 to {most:,}."))
            numbers += range(first, last + 1)
        else:
            raise unknown_name(what, part, [*names, tr("numbers such as 1-5")])
    return list(dict.fromkeys(numbers))


def _chosen(options: BenchOptions, names: Sequence[str]) -> dict[int, str]:
    numbers = _numbers(tr("function"), options.functions or f"1-{len(names)}", len(names), names)
    return {number: f"F{number} {names[number - 1]}" for number in numbers}


def _classic(options: BenchOptions, twins: dict[str, str]) -> _Suite:
    chosen, benchmarks = _chosen(options, [classic.name for classic in functions.CLASSIC]), []
    for number, name in chosen.items():
        for shifted in (True, False) if options.shift else (False,):
            objective = partial(functions.classic_objective, number, options.dim, shifted, options.seed)
            benchmarks.append(
                FunctionBenchmark(name if shifted else f"{name} (unshifted)", options.seed, objective)
            )
        twins |= {name: benchmarks[-1].name} if options.shift else {}
    count, how = len(chosen), tr("shifted") if options.shift else tr("unshifted")
    return (
        benchmarks,
        {"suite": "classic"},
        tr(t"{count} of the classic functions ({how}, dim {options.dim})"),
    )


def _bbob(options: BenchOptions) -> tuple[BenchOptions, _Suite]:
    """Its options have one run per named instance, unless the runs are stated."""
    try:
        import ioh  # noqa: F401
    except ImportError:
        raise InputError(tr('The bbob suite needs ioh: run pip install ".[bbob]" in a clone.')) from None
    text = options.instances
    instances = tuple(_numbers(tr("instance"), text, functions.TUNING_INSTANCES) if text else ())
    if (count := len(instances)) and "runs" not in options.given():
        options = options.replace(runs=count)
    if options.runs < count:
        raise InputError(tr(t"{count} instances need at least {count} runs, since each run takes one."))
    benchmarks = [
        FunctionBenchmark(
            name, options.seed, partial(functions.bbob_objective, number, options.dim, instances)
        )
        for number, name in _chosen(options, functions.BBOB_NAMES).items()
    ]
    count, used = len(benchmarks), text or f"1-{options.runs}"
    what = tr(t"{count} of the BBOB functions (dim {options.dim}, instances {used})")
    return options, (benchmarks, {"suite": "bbob", "instances": instances}, what)


def _own(suite: Any, bounds: Any, options: BenchOptions) -> _Suite:
    try:
        function = pkgutil.resolve_name(suite.replace(".py:", ":")) if isinstance(suite, str) else suite
    except Exception as error:
        advice = tr("Write module:function, for a module that is installed or in the current folder.")
        cause = describe_exception(error)
        raise InputError(tr(t"Cannot load the function {suite} ({cause}). {advice}")) from None
    if not callable(function):
        raise InputError(tr(t"The suite must be classic, bbob or a function, and {suite!r} is none of them."))
    if not isinstance(bounds, Mapping) and [isinstance(end, int | float) for end in bounds] == [True, True]:
        bounds = [tuple(bounds)] * options.dim
    if not (variables := Space(bounds).variables):
        raise InputError(tr("@bounds is empty: give one (low, high) pair per variable."))
    name, dim = getattr(function, "__name__", type(function).__name__), len(variables)
    objective = functions.Objective(function, bounds, None, options.vectorized)
    shared = {
        "suite": name,
        "the digest of its code": _code_digest(function, of_module=isinstance(suite, str)),
        "bounds": [list(map(str, vars(variable).values())) for variable in variables.values()],
        "dim": dim,
    }
    return [FunctionBenchmark(name, options.seed, lambda _: objective)], shared, tr(t"{name} (dim {dim})")


def _code_digest(function: Any, of_module: bool) -> str | None:
    """None for a function without source, such as a compiled one."""
    try:
        code = (
            Path(inspect.getfile(function)).read_bytes()
            if of_module
            else inspect.getsource(function).encode()
        )
    except OSError, TypeError:
        return None
    return hashlib.sha256(code).hexdigest()[:12]
