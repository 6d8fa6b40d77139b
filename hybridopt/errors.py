"""The errors that hybridopt raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches

from hybridopt.i18n import Message, tr


class HybridoptError(Exception):
    """A failure whose message is written for the user. The CLI prints it and exits with 1."""

    @property
    def message(self) -> Message:
        """What went wrong, with its `arguments` and the `options` that it names."""
        given = self.args[0] if self.args else ""
        return given if isinstance(given, Message) else tr(t"{given}")


class InputError(HybridoptError, ValueError):
    """The data, a file or an option is wrong. The CLI prints the message and exits with 2."""


class PluginError(HybridoptError):
    """A plugin cannot be loaded, or broke its protocol."""


class SearchError(HybridoptError):
    """A search found nothing usable, because its evaluations failed."""


def unknown_name(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, listing the valid ones. `what` is a message, such as tr("column")."""
    names = list(valid)
    parts = [tr(t"Unknown {what} '{name}'.")]
    parts += [tr(t"Did you mean '{close}'?") for close in get_close_matches(name, names, n=1)]
    parts.append(tr(t"Valid: {names:listed}.") if names else tr("Valid: none."))
    return InputError(tr(t"{parts:sentences}"))


def describe_exception(error: BaseException) -> Message:
    """One line that names the cause."""
    kind = type(error).__name__
    return error.message if isinstance(error, HybridoptError) else tr(t"{kind}: {error}")
