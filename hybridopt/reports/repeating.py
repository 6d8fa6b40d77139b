"""Options as the terminal writes them, and the command that repeats a run, for the CLI and the page."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from subprocess import list2cmdline
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hybridopt.tuning.plan import Plan
    from hybridopt.tuning.run import Run

_PLAIN_ON_WINDOWS = re.compile(r"[\w+=:./\\-]+")
_FLAGS = {"optimizer": "opt", "settings": "set", "next_steps": "next"}


def as_flag(name: str, value: str | None = None) -> str:
    """The terminal's style for `speaking`: --test-size 0.2, --transpose or --no-cut."""
    flag = _FLAGS.get(name, name.replace("_", "-"))
    if value in (None, "true"):
        return f"--{flag}"
    return f"--no-{flag}" if value == "false" else f"--{flag} {value}"


def repeat_command(arguments: Iterable[str], options: Mapping[str, Any]) -> str:
    """`hybridopt`, its arguments, and a flag for each value of each option that is not None."""
    words = ["hybridopt", *arguments]
    for name, value in options.items():
        if isinstance(value, dict):
            value = [f"{key}={text}" for key, text in value.items()]
        if isinstance(value, bool):
            words.append(as_flag(name, str(value).lower()))
        elif value is not None:
            for item in value if isinstance(value, list | tuple) else [value]:
                words += [as_flag(name), str(item)]
    return shell_line(words)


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
    return word if _PLAIN_ON_WINDOWS.fullmatch(word) else list2cmdline([f" {word}"]).replace(" ", "", 1)
