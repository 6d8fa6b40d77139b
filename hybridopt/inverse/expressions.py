"""Arithmetic on columns, as users type it. simpleeval evaluates it, on floats only, so it always ends."""

import ast
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from simpleeval import InvalidExpression, SimpleEval

from hybridopt.errors import InputError, unknown_name
from hybridopt.i18n import tr
from hybridopt.space import Floats
from hybridopt.tables.names import find_name

MAX_LENGTH = 5000
_OPERATORS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}


def _of_one(function: np.ufunc) -> Callable[[Floats], Floats]:
    """Refuses a second argument, into which NumPy would write the result."""
    return lambda values: function(values)


_OF_ONE = "abs", "sqrt", "exp", "log", "log10", "sin", "cos", "tan"
_FUNCTIONS = {
    **{name: _of_one(getattr(np, name)) for name in _OF_ONE},
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
}
_SIGNS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "≤": "<=", "≥": ">="})
_NO_NAME = re.compile(r"[\W\d]*")  # 400 is a number
_UNIT = re.compile(r"\s*[(\[【].*[)\]】]$")


def plain(text: str) -> str:
    """Full-width letters and signs as ordinary ones. Powers stay, or x² would be the column x2."""
    return " ".join("".join(c if c in "²³" else unicodedata.normalize("NFKC", c) for c in text).split())


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def _forms(name: str) -> tuple[str, str]:
    """Its words, with and without its unit."""
    return _words(name), _words(_UNIT.sub("", plain(name)))


class ColumnNames:
    """Finds the column that a user means: by its name in any case, or by words that only it contains.

    `classes` maps the labels of a `target` to the columns of their probabilities. Each can also be typed as
    P(label), or as the bare label if that is no other column; a number then needs backquotes.
    """

    def __init__(
        self, names: Sequence[str], classes: Mapping[str, str] | None = None, target: str = ""
    ) -> None:
        self.names, self._classes, self._target = (
            list(names),
            dict(classes or {}),
            target if classes else None,
        )
        self.guesses: dict[str, str] = {}  # what was typed in part, and the column that it was taken for
        others = [name for name in names if name not in self._classes.values()] + [target] * bool(classes)
        taken = {words for name in others for words in _forms(name)}
        self._worded = {
            label: column
            for label, column in self._classes.items()
            if _words(label) not in taken and not _NO_NAME.fullmatch(label)
        } | {name: name for name in others}
        self._exact = {f"P({label})": column for label, column in self._classes.items()}
        self._exact |= {label: column for label, column in self._classes.items() if _NO_NAME.fullmatch(label)}
        self._exact |= self._worded | {name: name for name in names}
        spellings = {form for name in map(plain, self._exact) for form in (name, _UNIT.sub("", name))}
        usable = [form for form in spellings if not _NO_NAME.fullmatch(form)]
        usable.sort(key=len, reverse=True)
        patterns = [re.sub(r"\\ |_", "[ _]", re.escape(form)) for form in usable]
        any_class = [r"P ?\((?:[^()]|\([^()]*\))*\)"] if classes else []  # so that a misspelt one is named
        known = "|".join([*any_class, *patterns, r"[^\W\d]\w*"])
        self.pattern = re.compile(rf"`([^`]*)`|(?<![\w.])(?:{known})(?!\w)", re.IGNORECASE)

    def find(self, typed: str) -> str:
        if (name := self._meant(typed)) == self._target:
            labels = list(self._classes)
            example = f"P({labels[-1]})"
            raise InputError(
                tr(
                    t"'{name}' holds classes: {labels:quoted}. "
                    t"Name the probability of one in a goal or in @where, as in '{example}'."
                )
            )
        return name

    def as_probability(self, text: str) -> str:
        """A goal such as grade=good or 3 as that class's probability, and any other as it is."""
        if text.strip() in self._classes:
            return f"`{text.strip()}`"
        name, equals, label = plain(text).partition("=")
        is_class = equals and self._target and find_name(name.strip(), [self._target])
        return f"`P({label.strip()})`" if is_class else text

    def holds_equals(self, text: str) -> bool:
        """Whether the text has a name with = in it."""
        return any("=" in name and name in text for name in self._exact)

    def _meant(self, typed: str) -> str:
        typed = typed if typed in self._exact else plain(typed).strip("`")
        if (name := find_name(typed, self._exact)) is not None:
            return self._exact[name]
        words = _words(typed)
        same = [name for name in self._worded if words in _forms(name)]
        found = same or [name for name in self._worded if f" {words} " in f" {_words(name)} "]
        if words and len(found) > 1:
            raise InputError(tr(t"'{typed}' fits several columns: {found:listed}. Type the whole name."))
        if words and found:
            if not same:
                self.guesses[typed] = self._worded[found[0]]
            return self._worded[found[0]]
        if self._classes and (label := re.fullmatch(r"[Pp] ?\((.*)\)", typed)):
            raise unknown_name(tr("class"), label[1], self._classes)
        raise unknown_name(tr("column"), typed, self.names)


@dataclass(frozen=True, eq=False)
class Expression:
    """A function of columns, which it takes by their place in `ColumnNames.names`."""

    tree: ast.expr

    @property
    def is_column(self) -> bool:
        return isinstance(self.tree, ast.Name)

    @property
    def columns(self) -> set[int]:
        names = (node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name))
        return {int(name[1:]) for name in names if name not in _FUNCTIONS}

    def __call__(self, values: Floats) -> Floats:
        """One result per row of `values`; NaN or infinite where the arithmetic fails."""
        evaluator = SimpleEval(_OPERATORS, _FUNCTIONS, lambda node: values[:, int(node.id[1:])])
        kinds = ast.Name, ast.UnaryOp, ast.BinOp, ast.Call
        evaluator.nodes = {kind: evaluator.nodes[kind] for kind in kinds} | {ast.Constant: _number}
        with np.errstate(all="ignore"):
            return np.zeros(len(values)) + evaluator.eval("", self.tree)


def _number(node: ast.Constant) -> float:
    if not isinstance(node.value, int | float):
        raise InvalidExpression
    return float(node.value)


@dataclass(frozen=True)
class Comparison:
    """`difference` must be 0 if `equal`, or else at most 0; if `strict`, below it."""

    text: str
    difference: Expression
    equal: bool
    strict: bool


def read_expression(text: str, columns: ColumnNames) -> Expression:
    return _checked(_parse(text, columns), text, columns)


def read_comparisons(text: str, columns: ColumnNames) -> list[Comparison]:
    """One for `a <= b`, and two for `a <= b <= c`."""
    tree = _parse(text, columns)
    signs = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq)
    if not isinstance(tree, ast.Compare) or not all(isinstance(sign, signs) for sign in tree.ops):
        raise InputError(tr(t"'{text}' must be one comparison with <=, >=, <, > or =, such as 'a/b <= 0.6'."))
    comparisons = []
    for left, sign, right in zip([tree.left, *tree.comparators], tree.ops, tree.comparators, strict=False):
        small, large = (right, left) if isinstance(sign, ast.Gt | ast.GtE) else (left, right)
        difference = _checked(ast.BinOp(small, ast.Sub(), large), text, columns)
        equal, strict = isinstance(sign, ast.Eq), isinstance(sign, ast.Lt | ast.Gt)
        comparisons.append(Comparison(text, difference, equal, strict))
    return comparisons


def _parse(text: str, columns: ColumnNames) -> ast.expr:
    if (length := len(text)) > MAX_LENGTH:
        raise InputError(tr(t"An expression can be {MAX_LENGTH:,} characters long, not {length:,}."))

    def placeholder(found: re.Match[str]) -> str:
        called = found.string[found.end() :].lstrip().startswith("(")
        if (called and found[0].lower() in _FUNCTIONS) or found[0] in {"and", "or"} - {*columns.names}:
            return found[0].lower()
        return f" _{columns.names.index(columns.find(found[0]))} "

    source = columns.pattern.sub(placeholder, plain(f"`{text}`" if text in columns.names else text))
    source = re.sub(r"(?<![<>=!])=(?!=)", "==", source.translate(_SIGNS)).strip()
    try:
        if "#" in source:  # Python would drop the rest as a comment
            raise SyntaxError
        return ast.parse(source, mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise _unreadable(text) from None


def _checked(tree: ast.expr, text: str, columns: ColumnNames) -> Expression:
    expression = Expression(tree)
    try:
        expression(np.ones((1, len(columns.names))))
    except InvalidExpression, TypeError, ValueError, OverflowError, RecursionError:
        raise _unreadable(text) from None
    if not expression.columns:
        raise InputError(tr(t"'{text}' names no column. Put a name that is a number in backquotes: `400`."))
    return expression


def _unreadable(text: str) -> InputError:
    allowed = tr(t"Use numbers, columns, + - * / ^, brackets, and the functions {list(_FUNCTIONS):listed}.")
    return InputError(tr(t"Cannot read '{text}'. {allowed}"))
