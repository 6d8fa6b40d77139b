"""The command that repeats what was done on the page."""

from collections.abc import Mapping
from typing import Any

from hybridopt.gui.forms import declared
from hybridopt.gui.scratch import Upload
from hybridopt.reports.repeating import shell_line


def repeating_command(
    verb: str, data: Upload | None, test: Upload | None, record: type, keywords: Mapping[str, Any]
) -> str:
    """`keywords` are those that the library was given. It is to be run in the folder of the files."""
    words = ["hybridopt", verb]
    if data:
        name = data.path.name
        words.append(f"./{name}" if name.startswith(("-", "~")) else name)
    if test:
        words += ["--test", test.path.name]
    for name, value in keywords.items():
        flag = {"optimizer": "opt", "settings": "set"}.get(name, name.replace("_", "-"))
        if (info := declared(record).get(name)) and info.type == "boolean":
            if (value == "true") != info.default:
                words.append(f"--{flag}" if value == "true" else f"--no-{flag}")
        elif name != "jobs" and value is not None:
            texts = [f"{key}={text}" for key, text in value.items()] if isinstance(value, dict) else value
            for text in texts if isinstance(texts, list) else [texts]:
                words += [f"--{flag}", str(text)]
    return shell_line(words)
