"""Extents that are not numbers yet: integer expressions over symbols.

A Dim passes for an int. Arithmetic gives another Dim, or a plain int where the symbols cancel. A comparison is
answered by the bounds if they can, and otherwise by the Oracle in charge. Code that needs the number itself gets
Undecided. Dims that are written alike are one object, so they hash by identity.
"""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, reduce
from numbers import Integral
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

MAX_EXTENT = 1 << 40
"""Above any tensor's, and small enough that native code can multiply one by a stride."""


class Undecided(Exception):
    """The answer depends on what the symbols will be."""


class Atom:
    """A factor that is no sum or product: a symbol if `function` is None, else that function of `arguments`."""

    __slots__ = ("__weakref__", "arguments", "function", "high", "low", "serial", "symbols")
    _serials = itertools.count()

    def __init__(self, low: int, high: int, function: Callable[..., int] | None = None, *arguments: int) -> None:
        self.low, self.high, self.function, self.arguments = low, high, function, arguments
        self.serial = next(self._serials)
        self.symbols: frozenset[Atom] = symbols_of(arguments)
        """Those that it depends on. A symbol does not list itself, which would make a cycle."""

    def __lt__(self, other: Atom) -> bool:
        return self.serial < other.serial

    def __repr__(self) -> str:
        return f"{self.function.__name__}{self.arguments}" if self.function else f"s{self.serial}"


Product = tuple[Atom, ...]
Terms = dict[Product, int]
"""The coefficient of each product. That of the empty product is the constant."""


class Condition(NamedTuple):
    """That `value` is 0 or, unless `is_equation`, at least 0."""

    value: int
    is_equation: bool

    def holds_for(self, number: int) -> bool:
        return number == 0 if self.is_equation else number >= 0


class Oracle(ABC):
    """Answers the comparisons that bounds cannot."""

    was_asked_for_a_number = False
    """NumPy turns Undecided into errors of its own, so this tells those from real ones."""

    @abstractmethod
    def decide(self, condition: Condition) -> bool: ...

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        token = _oracle.set(self)
        try:
            yield
        finally:
            _oracle.reset(token)


_oracle: ContextVar[Oracle | None] = ContextVar("oracle", default=None)
oracle_in_charge = _oracle.get


class Dim:
    """A sum of products of atoms, which lies from `low` to `high`."""

    __slots__ = ("__weakref__", "high", "low", "symbols", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.low = self.high = 0
        for product, coefficient in terms.items():
            low = high = coefficient
            for atom in product:
                corners = low * atom.low, low * atom.high, high * atom.low, high * atom.high
                low, high = min(corners), max(corners)
            self.low += low
            self.high += high
        atoms = (atom for product in terms for atom in product)
        self.symbols = frozenset().union(*(atom.symbols if atom.function else (atom,) for atom in atoms))

    @property
    def atom(self) -> Atom | None:
        """Its atom, if it is nothing else."""
        product, coefficient = next(iter(self.terms.items()))
        return product[0] if len(self.terms) == len(product) == coefficient == 1 else None

    def __add__(self, other: Any) -> Any:
        return _sum(self, other, 1) if _is_extent(other) else NotImplemented

    def __sub__(self, other: Any) -> Any:
        return _sum(self, other, -1) if _is_extent(other) else NotImplemented

    def __rsub__(self, other: Any) -> Any:
        return _sum(other, self, -1) if _is_extent(other) else NotImplemented

    def __mul__(self, other: Any) -> Any:
        return _product(self, other) if _is_extent(other) else NotImplemented

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return _product(self, -1)

    def __floordiv__(self, other: Any) -> Any:
        return _quotient(self, other) if _is_extent(other) else NotImplemented

    def __rfloordiv__(self, other: Any) -> Any:
        return _quotient(other, self) if _is_extent(other) else NotImplemented

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __eq__(self, other: object) -> bool:
        return _is_extent(other) and _holds(self - other, is_equation=True)

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return not _holds(self, is_equation=True)

    def __ge__(self, other: Any) -> bool:
        return _holds(self - other)

    def __gt__(self, other: Any) -> bool:
        return _holds(self - other - 1)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __lt__(self, other: Any) -> bool:
        return not self >= other

    def __index__(self) -> int:
        if oracle := oracle_in_charge():
            oracle.was_asked_for_a_number = True
        raise Undecided

    def __repr__(self) -> str:
        return " + ".join("*".join(map(str, [factor, *product])) for product, factor in self.terms.items())


def symbol(low: int = 0, high: int = MAX_EXTENT) -> int:
    """A new one."""
    return dim_of(Atom(low, high))


def dim_of(atom: Atom) -> int:
    return _dim({(atom,): 1})


def atom_of(extent: object) -> Atom:
    assert isinstance(extent, Dim) and extent.atom
    return extent.atom


def symbols_of(extents: Iterable[object]) -> frozenset[Atom]:
    return frozenset().union(*(extent.symbols for extent in extents if isinstance(extent, Dim)))


def is_fixed(*extents: object) -> bool:
    return Dim not in map(type, extents)


def same(a: object, b: object) -> bool:
    """Whether they are equal as written. Unlike ==, this asks no oracle."""
    return a is b or (is_fixed(a, b) and a == b)


def bounds(extent: Any) -> tuple[int, int]:
    return (extent.low, extent.high) if isinstance(extent, Dim) else (extent, extent)


def common_factor(extent: Any) -> int:
    """The largest number that it is sure to be a multiple of."""
    return math.gcd(*terms_of(extent).values())


def minimum(*extents: int) -> int:
    """As min(), but it asks no oracle."""
    return min(extents) if is_fixed(*extents) else reduce(lambda a, b: _extreme(min, a, b), extents)


def maximum(*extents: int) -> int:
    return max(extents) if is_fixed(*extents) else reduce(lambda a, b: _extreme(max, a, b), extents)


def clamped(extent: int, low: int, high: int) -> int:
    return minimum(maximum(extent, low), high)


def reaches(extent: int, threshold: int) -> int:
    """1 if the extent is at least the threshold, and else 0."""
    return clamped(extent - threshold + 1, 0, 1)


def floor_divided(dividend: int, divisor: int) -> int:
    """Dims may be evaluated before the conditions that they rely on are checked, so a divisor of 0 gives 0."""
    return dividend // divisor if divisor else 0


def applied(function: Callable[..., int], arguments: Sequence[int], low: int, high: int) -> int:
    """What a Python function will make of the arguments' numbers."""
    return dim_of(Atom(low, high, function, *arguments))


def substituted(extent: Any, values: Mapping[Atom, int], memo: dict[object, int]) -> int:
    """With numbers or other Dims for some symbols. `memo` serves all calls with the same values."""
    if not isinstance(extent, Dim):
        return extent
    if extent not in memo:
        total = 0
        for product, term in extent.terms.items():
            for atom in product:
                if atom not in memo:
                    memo[atom] = _substituted_atom(atom, values, memo)
                term *= memo[atom]
            total += term
        memo[extent] = total
    return memo[extent]


def terms_of(extent: Any) -> Terms:
    return extent.terms if isinstance(extent, Dim) else {(): int(extent)}


def _substituted_atom(atom: Atom, values: Mapping[Atom, int], memo: dict[object, int]) -> int:
    if atom.function is None:
        return values[atom] if atom in values else dim_of(atom)
    arguments = [substituted(argument, values, memo) for argument in atom.arguments]
    if is_fixed(*arguments):
        return atom.function(*arguments)
    rebuilders: dict[object, Callable[..., int]] = {min: minimum, max: maximum, floor_divided: _quotient}
    rebuild = rebuilders.get(atom.function)
    return rebuild(*arguments) if rebuild else applied(atom.function, arguments, atom.low, atom.high)


_interned: WeakValueDictionary[object, Any] = WeakValueDictionary()
_memoised = lru_cache(maxsize=1 << 13, typed=True)  # networks repeat their blocks


def _is_extent(value: object) -> bool:
    return type(value) in (int, Dim) or isinstance(value, Integral)


def _dim(terms: Terms) -> Any:
    terms = {product: coefficient for product, coefficient in terms.items() if coefficient}
    if not any(terms):
        return terms.get((), 0)
    key = frozenset(terms.items())
    known = _interned.get(key)
    return _interned.setdefault(key, Dim(terms)) if known is None else known


def _function_of(function: Callable[..., int], a: Any, b: Any, low: int, high: int) -> Any:
    if low == high:
        return low
    key = function, a, b
    return dim_of(_interned.get(key) or _interned.setdefault(key, Atom(low, high, function, a, b)))


def _holds(value: Any, is_equation: bool = False) -> bool:
    low, high = bounds(value)
    if high < 0 or (is_equation and low > 0):
        return False
    if low >= 0 and (not is_equation or high == 0):
        return True
    oracle = oracle_in_charge()
    if oracle is None:
        raise Undecided
    return oracle.decide(Condition(value, is_equation))


@_memoised
def _sum(a: Any, b: Any, sign: int) -> Any:
    terms = dict(terms_of(a))
    for product, coefficient in terms_of(b).items():
        terms[product] = terms.get(product, 0) + sign * coefficient
    return _dim(terms)


@_memoised
def _product(a: Any, b: Any) -> Any:
    terms: Terms = {}
    for (left, m), (right, n) in itertools.product(terms_of(a).items(), terms_of(b).items()):
        product = tuple(sorted(left + right))
        terms[product] = terms.get(product, 0) + m * n
    return _dim(terms)


@_memoised
def _quotient(dividend: Any, divisor: Any) -> Any:
    if not isinstance(divisor, Dim):
        return _by_number(dividend, int(divisor)) if divisor > 0 else _by_number(-dividend, -int(divisor))
    exact = _exact_quotient(dividend, divisor)
    if exact is not None:
        return exact
    low, high = bounds(dividend)
    if low >= 0 and divisor.low >= 0:
        least = low // divisor.high if divisor.low else 0
        return _function_of(floor_divided, dividend, divisor, least, high // max(divisor.low, 1))
    reach = max(-low, high)
    return _function_of(floor_divided, dividend, divisor, -reach, reach)


def _by_number(dividend: Any, divisor: int) -> Any:
    """In one normal form, so that two ways to halve an image give the same Dim."""
    terms = terms_of(dividend)
    whole = _dim({product: n // divisor for product, n in terms.items() if not product or n % divisor == 0})
    rest = dividend - whole * divisor
    if not isinstance(rest, Dim):
        return whole
    factor = math.gcd(divisor, *(n for product, n in rest.terms.items() if product))
    rest = _dim({product: n // factor for product, n in rest.terms.items()})
    divisor = divisor // factor
    constant = rest.terms.get((), 0)
    inner = (rest - constant).atom
    if inner and inner.function is floor_divided and is_fixed(inner.arguments[1]):
        first, by = inner.arguments
        return whole + (first + constant * by) // (by * divisor)
    return whole + _function_of(floor_divided, rest, divisor, rest.low // divisor, rest.high // divisor)


def _exact_quotient(dividend: Any, divisor: Dim) -> Any:
    """By long division; None if something is left over."""

    def leading(terms: Terms) -> Product:
        return max(terms, key=lambda product: (len(product), [-atom.serial for atom in product]))

    lead, quotient = leading(divisor.terms), 0
    while not same(dividend, 0):
        terms = terms_of(dividend)
        product = leading(terms)
        factor, spare = divmod(terms[product], divisor.terms[lead])
        if spare or any(product.count(atom) < lead.count(atom) for atom in lead):
            return None
        others = list(product)
        for atom in lead:
            others.remove(atom)
        term = _dim({tuple(others): factor})
        quotient, dividend = quotient + term, dividend - term * divisor
    return quotient


@_memoised
def _extreme(function: Any, a: Any, b: Any) -> Any:
    (a_low, a_high) = bounds(a)
    (b_low, b_high) = bounds(b)
    (low, high) = bounds(a - b)
    if low >= 0 or high <= 0:
        return a if (low >= 0) == (function is max) else b
    if (factor := math.gcd(common_factor(a), common_factor(b))) > 1:  # keeps it plain that the result is a multiple
        return _extreme(function, a // factor, b // factor) * factor
    a, b = sorted((a, b), key=lambda x: id(x) if isinstance(x, Dim) else 0)
    return _function_of(function, a, b, function(a_low, b_low), function(a_high, b_high))
