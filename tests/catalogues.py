"""Brings each package's Chinese catalogue up to date with its source: python tests/catalogues.py

A new message gets an empty translation, which `test_i18n.py` refuses.
"""

import inspect
import re
from pathlib import Path

from babel.messages import Catalog, pofile
from babel.messages.extract import extract_from_file

from hybridopt.i18n import extract
from hybridopt.registry import KINDS, installed, plugin_class

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "hybridopt", *sorted(ROOT.glob("plugins/hybridopt_*"))]
METHODS = {".py": extract, ".html": "jinja2.ext:babel_extract"}


def messages_of(package):
    """Each message that needs translating, with the files that use it. Mere slots need none."""
    found = {}
    for path in sorted(path for path in package.rglob("*") if path.suffix in METHODS):
        for _, id, *_ in extract_from_file(METHODS[path.suffix], path, options={"silent": "false"}):
            if re.sub(r"\{\w+\}", "", id):
                found.setdefault(id, set()).add(path.relative_to(package).as_posix())
    for plugin in (one for kind in KINDS for one in installed().plugins(kind)):
        if plugin.target.startswith(f"{package.name}."):  # `info` shows its class's docstring
            found[inspect.getdoc(plugin_class(plugin.kind, plugin.name))] = {"__init__.py"}
    return found


def path_of(package):
    return package / "locale" / "zh" / "LC_MESSAGES" / f"{package.name}.po"


def translations_of(package):
    with path_of(package).open("rb") as file:
        return {message.id: message.string for message in pofile.read_po(file) if message.id}


def write(package, known):
    catalog = Catalog("zh", package.name, header_comment="", fuzzy=False)
    for id, paths in messages_of(package).items():
        catalog.add(id, known.get(id, ""), [(path, None) for path in sorted(paths)]).flags.clear()
    path_of(package).parent.mkdir(parents=True, exist_ok=True)
    with path_of(package).open("wb") as file:
        file.write(b'msgid ""\nmsgstr "Language: zh\\nContent-Type: text/plain; charset=utf-8\\n"\n\n')
        pofile.write_po(file, catalog, width=0, omit_header=True, sort_by_file=True)


if __name__ == "__main__":
    for package in PACKAGES:
        write(package, translations_of(package) if path_of(package).exists() else {})
