"""Reads a formula's text into the engine's terms. Nothing in it is ever run as Python."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from suchlike.core.errors import InputError, suggestion
from suchlike.engine import Op, PerQuery, Term, apply
from suchlike.engine.terms import Table

MAX_LENGTH = 500  # characters
MAX_DEPTH = 40  # levels of brackets, signs and powers

# A name stands for a term, another formula, or a function that makes either on first need.
Definition = Term | str | Callable[[], Term | str]

_TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>[A-Za-z_]\w*)|\*\*|[<>]=?|\S",
    re.ASCII,
)
_ARITHMETIC = {"+": Op.ADD, "-": Op.SUBTRACT, "*": Op.MULTIPLY, "/": Op.DIVIDE}
_PRIMITIVE = {
    "sqrt": (Op.SQRT, 1),
    "abs": (Op.ABS, 1),
    "ln": (Op.LOG, 1),
    "log": (Op.LOG, 1),
    "exp": (Op.EXP, 1),
    "cos": (Op.COS, 1),
    "min": (Op.MIN, 2),
    "max": (Op.MAX, 2),
}
_DERIVED = {
    "log2": "ln(x) * (1/ln(2))",
    "log10": "ln(x) * (1/ln(10))",
    "sign": "(x > 0) - (x < 0)",
    "xlnx": "x * ln(max(x, 1e-300))",
}
_TABULATED = {"ln", "log", "xlnx"}
_MAX_TABLE = 1 << 22
FUNCTIONS = sorted([*_PRIMITIVE, *_DERIVED, "if"])


class Scope:
    """The names that formulas may use. Equal parts of its formulas become one term."""

    def __init__(self, definitions: Mapping[str, Definition]) -> None:
        self.definitions = definitions
        self.apply: Callable[..., Term] = functools.cache(apply)
        self._terms: dict[str, Term] = {"pi": math.pi}
        self._tables: dict[str, Table] = {}

    def read(self, text: str, parameters: Mapping[str, Term] | None = None) -> Term:
        if len(text) > MAX_LENGTH:
            raise InputError(f"A formula may have {MAX_LENGTH} characters; this has {len(text):,}.")
        return _Parser(text, self, parameters or {}).whole()

    def tabulated(self, function: str, argument: Term) -> Term | None:
        """A slow function of a count, as a table that has its value for every count."""
        n, counts = self.look_up("n"), [self._terms.get(name) for name in "abcd"]
        if not isinstance(n, float) or n > _MAX_TABLE or argument not in counts:
            return None
        if function not in self._tables:
            every = self.read(f"{function}(x)", {"x": PerQuery(np.arange(n + 1))})
            assert isinstance(every, PerQuery)
            self._tables[function] = Table(every.values)
        return self.apply(Op.LOOK_UP, argument, self._tables[function])

    def look_up(self, name: str) -> Term | None:
        if name not in self._terms and name in self.definitions:
            definition = self.definitions[name]
            definition = definition() if callable(definition) else definition
            self._terms[name] = self.read(definition) if isinstance(definition, str) else definition
        return self._terms.get(name)


class _Token(NamedTuple):
    text: str
    kind: str | None
    position: int


class _Parser:
    """Recursive descent, from the loosest operators to the tightest."""

    def __init__(self, text: str, scope: Scope, parameters: Mapping[str, Term]) -> None:
        self.text, self.scope, self.parameters, self.apply = text, scope, parameters, scope.apply
        tokens = [_Token(m[0], m.lastgroup, m.start()) for m in _TOKEN.finditer(text)]
        self.pending = [_Token("", None, len(text)), *reversed(tokens)]
        self.depth = 0

    def whole(self) -> Term:
        term = self.comparison()
        self.expect("", "an operator such as * or +")
        return term

    def comparison(self) -> Term:
        left = self.sum()
        if not (symbol := self.take("<", ">", "<=", ">=")):
            return left
        right = self.sum()
        less = self.apply(Op.LESS, *((left, right) if symbol in ("<", ">=") else (right, left)))
        return self.apply(Op.SUBTRACT, 1.0, less) if "=" in symbol else less

    def sum(self) -> Term:
        term = self.product()
        while symbol := self.take("+", "-"):
            term = self.apply(_ARITHMETIC[symbol], term, self.product())
        return term

    def product(self) -> Term:
        term = self.power()
        while symbol := self.take("*", "/"):
            term = self.apply(_ARITHMETIC[symbol], term, self.power())
        return term

    def power(self) -> Term:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(self.pending[-1], f"it nests more than {MAX_DEPTH} deep.")
        if sign := self.take("+", "-"):
            term = self.apply(_ARITHMETIC[sign], 0.0, self.power())
        else:
            term = self.atom()
            if self.take("^", "**"):
                term = self.apply(Op.POWER, term, self.power())
        self.depth -= 1
        return term

    def atom(self) -> Term:
        token = self.pending.pop()
        if token.kind == "number":
            return float(token.text)
        if token.kind == "name" and token.text in FUNCTIONS:
            return self.call(token)
        if token.kind == "name":
            return self.name(token)
        if token.text != "(":
            raise self.unexpected(token, "a number, a name or '('")
        term = self.comparison()
        self.expect(")", "')' or an operator")
        return term

    def name(self, token: _Token) -> Term:
        if token.text in self.parameters:
            return self.parameters[token.text]
        if (term := self.scope.look_up(token.text)) is not None:
            return term
        is_call = self.pending[-1].text == "("
        known = FUNCTIONS if is_call else [*self.scope.definitions, *self.parameters]
        raise self.error(
            token,
            f"no {'function' if is_call else 'value'} is named {token.text!r}."
            f"{suggestion(token.text, known)} Use {', '.join(known)}.",
        )

    def call(self, function: _Token) -> Term:
        self.expect("(", f"'(' after {function.text}")
        arguments = [self.comparison()]
        while self.take(","):
            arguments.append(self.comparison())
        self.expect(")", "')' or an operator")
        op, wanted = _PRIMITIVE.get(function.text, (None, 3 if function.text == "if" else 1))
        if len(arguments) != wanted:
            raise self.error(
                function, f"{function.text} takes {wanted}, not {len(arguments)} arguments."
            )
        if function.text in _TABULATED and (
            known := self.scope.tabulated(function.text, *arguments)
        ):
            return known
        if op is not None:
            return self.apply(op, *arguments)
        if function.text in _DERIVED:
            return self.scope.read(_DERIVED[function.text], {"x": arguments[0]})
        test, then, otherwise = arguments
        failed = self.apply(Op.SUBTRACT, 1.0, self.apply(Op.KEEP, 1.0, test))
        branches = self.apply(Op.KEEP, then, test), self.apply(Op.KEEP, otherwise, failed)
        return self.apply(Op.ADD, *branches)

    def take(self, *symbols: str) -> str | None:
        return self.pending.pop().text if self.pending[-1].text in symbols else None

    def expect(self, symbol: str, wanted: str) -> None:
        if self.take(symbol) is None:
            raise self.unexpected(self.pending[-1], wanted)

    def unexpected(self, token: _Token, wanted: str) -> InputError:
        found = repr(token.text) if token.text else "the end"
        return self.error(token, f"expected {wanted}, but found {found}.")

    def error(self, token: _Token, problem: str) -> InputError:
        return InputError(
            f"The formula has a fault at position {token.position + 1}: {problem}\n"
            f"  {self.text}\n  {' ' * token.position}^"
        )
