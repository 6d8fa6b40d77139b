"""What the command line and the page share when they write the command that repeats a run."""

import os
import re
import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hybridopt.tuning.plan import Plan
    from hybridopt.tuning.run import Run

_PLAIN_ON_WINDOWS = re.compile(r"[\w+=:./\\-]+")


def pinned_choices(plan: Plan, run: Run) -> dict[str, Any]:
    """What a repeat must state, whatever was typed; None drops an option.

    A stop or a time limit would come elsewhere another time, so the count of evaluations stands in.
    """
    plugins = {} if plan.recipe else {"optimizer": plan.optimizer_name, "model": plan.model_name}
    stopped = {"stop_after": run.evaluations} if run.stop_reason in ("stopped", "time limit") else {}
    return {**plugins, "seed": plan.options.seed, "time_limit": None, **stopped}


def shell_line(words: Iterable[str], windows: bool = os.name == "nt") -> str:
    """The words as one types them into this system's shell."""
    return " ".join(map(_quoted_for_windows if windows else shlex.quote, words))


def _quoted_for_windows(word: str) -> str:
    """list2cmdline quotes only a word with a blank in it, but the shell also acts on & < > | and more."""
    from subprocess import list2cmdline

    return word if _PLAIN_ON_WINDOWS.fullmatch(word) else list2cmdline([f" {word}"]).replace(" ", "", 1)
