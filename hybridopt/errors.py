"""The errors that hybridopt raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class HybridoptError(Exception):
    """A failure whose message is written for the user. The CLI prints it and exits with 1."""


class InputError(HybridoptError, ValueError):
    """The data, a file or an option is wrong. The CLI prints the message and exits with 2."""


class PluginError(HybridoptError):
    """A plugin cannot be loaded, or broke its protocol."""


class SearchError(HybridoptError):
    """A search found nothing usable, because its evaluations failed."""


def unknown_name(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, listing the valid ones."""
    names = list(valid)
    close = get_close_matches(name, names, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return InputError(f"Unknown {what} '{name}'.{hint} Valid: {', '.join(names) or 'none'}.")


def describe_exception(error: BaseException) -> str:
    """One line that names the cause."""
    return str(error) if isinstance(error, HybridoptError) else f"{type(error).__name__}: {error}"
