"""`bench`: the comparison of optimizers, on test functions."""

import hashlib
import inspect
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from threading import Event
from typing import Any

from hybridopt.errors import InputError, describe_exception, unknown_name
from hybridopt.files import PathLike, locked_folder
from hybridopt.i18n import tr
from hybridopt.space import Bounds, Space
from hybridopt.studies import lineup, suites
from hybridopt.studies.classic import CLASSIC
from hybridopt.studies.comparison import Comparison
from hybridopt.studies.conduct import conduct
from hybridopt.studies.experiment import RANDOM, Arm, Block, Experiment, runs_in_words
from hybridopt.studies.options import BenchOptions
from hybridopt.studies.session import StudyProgress
from hybridopt.tuning.versions import versions_in_use

_EVALUATIONS_PER_VARIABLE = 500


def bench(
    optimizer: Any = None,
    suite: str | Callable[[Any], Any] = "classic",
    *,
    bounds: Bounds | None = None,
    settings: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    progress: Callable[[StudyProgress], None] | None = None,
    stop: Event | None = None,
    **options: Any,
) -> Comparison:
    """Compare optimizers, and random search, on "classic", "bbob", a function or its "module:function".

    `optimizer` holds names or objects: a list, or a dict by label. Your own function needs `bounds`, as
    `minimize` takes them or as one (low, high) for `dim` variables. The other keywords are the CLI's options,
    such as `dim`, `budget`, `runs` and `instances`. `settings`, `out`, `progress` and `stop` are `compare`'s.
    """
    experiment = plan_bench(optimizer, suite, bounds, settings, **options)
    with locked_folder(out) if out else nullcontext() as folder:
        return conduct(experiment, folder, progress, stop)


def plan_bench(
    optimizer: Any = None,
    suite: Any = "classic",
    bounds: Bounds | None = None,
    settings: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Experiment:
    """Check every choice, before any run."""
    for name in "functions", "instances":
        keywords[name] = ",".join(map(str, lineup.listed(keywords.get(name)))) or None
    options = BenchOptions(**{name: value for name, value in keywords.items() if value is not None})
    suite = suite.lower() if isinstance(suite, str) and ":" not in suite else suite
    _refuse_misplaced(suite, bounds, options)
    twins: dict[str, str] = {}
    if suite == "classic":
        blocks, identity, what = _classic(options, twins)
    elif suite == "bbob":
        options = _with_instances(options)
        blocks, identity, what = _bbob(options)
    else:
        blocks, identity, what = _own(suite, bounds, options)
    dimension = identity.setdefault("dim", options.dim)
    budget = options.budget or _EVALUATIONS_PER_VARIABLE * dimension
    identity |= {"budget": budget, "seed": options.seed, "tune": options.tune}
    if options.tune:
        identity["functions"] = [block.name for block in blocks]
    notes: list[str] = []
    arms = _arms(optimizer, settings or {}, options, budget, notes)
    known_minimum, runs = suite in ("classic", "bbob"), runs_in_words(options.runs)
    return Experiment(
        blocks=blocks,
        arms=arms,
        pairs=lineup.planned_contrasts(arms, options.baseline or arms[1].label),
        options=options,
        identity=identity,
        measure="error" if known_minimum else "best value",
        summary=f"{len(arms)} optimizers on {what}: {runs} each, of {budget:,} evaluations.",
        versions=versions_in_use([arm.optimizer for arm in arms], *(["ioh"] if suite == "bbob" else [])),
        floor=float(suites.TARGETS[-1]) if known_minimum else None,
        twins=twins,
        notes=notes,
    )


def _arms(
    given: Any, settings: Mapping[str, Any], options: BenchOptions, budget: int, notes: list[str]
) -> list[Arm]:
    optimizers = lineup.optimizers_with_controls(given, options.baseline, notes)
    if list(optimizers) == [RANDOM]:
        raise InputError(
            tr("Random search is always run. Name an optimizer to compare it with, as in @optimizer woa.")
        )
    shares = lineup.share_settings(settings, {"opt": optimizers})["opt"]
    ready = {
        label: lineup.with_population(one, options.population, shares[label])
        for label, one in optimizers.items()
    }
    return [
        Arm(label, one, budget, lineup.describe_plugin("optimizer", "opt", one))
        for label, one in ready.items()
    ]


def _refuse_misplaced(suite: Any, bounds: Bounds | None, options: BenchOptions) -> None:
    own = suite not in ("classic", "bbob")
    if own and isinstance(suite, str) and ":" not in suite:
        raise unknown_name("suite", suite, ["classic", "bbob", "module:function"])
    misplaced = {
        "--instances is for --suite bbob": options.instances and suite != "bbob",
        "--no-shift is for --suite classic": not options.shift and suite != "classic",
        "--functions is for --suite classic or bbob": options.functions and own,
        "--bounds is for a function of your own": bounds is not None and not own,
        "A function of your own needs bounds, as in --bounds=-5,5": bounds is None and own,
        "The test functions need a --dim of at least 2": options.dim < 2 and not own,
    }
    for message, wrong in misplaced.items():
        if wrong:
            raise InputError(tr(t"{message}."))


def _numbers(what: str, text: str, most: int, names: Sequence[str] = ()) -> list[int]:
    """The numbers that "1-3,F7,ackley" stands for."""
    numbers: list[int] = []
    for part in text.lower().split(","):
        if part in names:
            numbers.append(names.index(part) + 1)
        elif span := re.fullmatch(r"f?(\d+)(?:-f?(\d+))?", part):
            first, last = int(span[1]), int(span[2] or span[1])
            if not 1 <= first <= last <= most:
                raise InputError(
                    tr(t"The {what}s are numbered from 1 to {most:,}, so '{part}' cannot be used.")
                )
            numbers += range(first, last + 1)
        else:
            raise unknown_name(what, part, [*names, "numbers such as 1-5"])
    return list(dict.fromkeys(numbers))


def _chosen(options: BenchOptions, names: Sequence[str]) -> dict[int, str]:
    numbers = _numbers("function", options.functions or f"1-{len(names)}", len(names), names)
    return {number: f"F{number} {names[number - 1]}" for number in numbers}


_Suite = tuple[list[Block], dict[str, Any], str]  # the blocks, their part of the identity, and a description


def _classic(options: BenchOptions, twins: dict[str, str]) -> _Suite:
    chosen = _chosen(options, [classic.name for classic in CLASSIC])
    blocks: list[Block] = []
    for number, name in chosen.items():
        if options.shift:
            blocks.append(suites.ClassicBlock(name, options.seed, number, options.dim, True))
            twins[name] = f"{name} (unshifted)"
        blocks.append(suites.ClassicBlock(f"{name} (unshifted)", options.seed, number, options.dim, False))
    how = "shifted" if options.shift else "unshifted"
    return blocks, {"suite": "classic"}, f"{len(chosen)} of the classic functions ({how}, dim {options.dim})"


def _instances(options: BenchOptions) -> tuple[int, ...]:
    return tuple(
        _numbers("instance", options.instances, suites.TUNING_INSTANCES) if options.instances else ()
    )


def _with_instances(options: BenchOptions) -> BenchOptions:
    """One run per named instance, unless the runs are stated."""
    count = len(_instances(options))
    if count and "runs" not in options.given():
        return options.replace(runs=count)
    if options.runs < count:
        raise InputError(tr(t"{count} instances need at least {count} runs, since each run takes one."))
    return options


def _bbob(options: BenchOptions) -> _Suite:
    suites.import_ioh()
    instances, chosen = _instances(options), _chosen(options, suites.BBOB_NAMES)
    blocks: list[Block] = [
        suites.BbobBlock(name, options.seed, number, options.dim, instances)
        for number, name in chosen.items()
    ]
    used = options.instances or f"1-{options.runs}"
    what = f"{len(blocks)} of the BBOB functions (dim {options.dim}, instances {used})"
    return blocks, {"suite": "bbob", "instances": instances}, what


def _own(suite: Any, bounds: Any, options: BenchOptions) -> _Suite:
    try:
        function = pkgutil.resolve_name(suite.replace(".py:", ":")) if isinstance(suite, str) else suite
    except Exception as error:
        raise InputError(
            tr(
                t"Cannot load the function {suite} ({describe_exception(error)}). Write module:function, for a "
                t"module that is installed or in the current folder."
            )
        ) from None
    if not callable(function):
        raise InputError(tr(t"The suite must be classic, bbob or a function, and {suite!r} is none of them."))
    if (
        not isinstance(bounds, Mapping)
        and len(bounds) == 2
        and all(isinstance(b, int | float) for b in bounds)
    ):
        bounds = [tuple(bounds)] * options.dim
    variables = Space(bounds).variables
    if not variables:
        raise InputError(tr("bounds is empty: give one (low, high) pair per variable."))
    name = getattr(function, "__name__", type(function).__name__)
    block = suites.OwnBlock(name, options.seed, suites.Objective(function, bounds, None, options.vectorized))
    identity = {
        "suite": name,
        "the digest of its code": _code_digest(function, whole_module=isinstance(suite, str)),
        "bounds": [list(map(str, vars(variable).values())) for variable in variables.values()],
        "dim": len(variables),
    }
    return [block], identity, f"{name} (dim {len(variables)})"


def _code_digest(function: Any, whole_module: bool) -> str | None:
    """None for a function without source, such as a compiled one."""
    try:
        code = (
            Path(inspect.getfile(function)).read_bytes()
            if whole_module
            else inspect.getsource(function).encode()
        )
    except OSError, TypeError:
        return None
    return hashlib.sha256(code).hexdigest()[:12]
