"""Input shapes to plan a package for. Which go together is only found by trying them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from onert_py.errors import ExecutionError
from onert_py.ir import DYNAMIC, Shape

LADDER = (
    *range(8),
    *(step << power for power in range(1, 11) for step in range(4, 8)),
    *(1 << n for n in range(13, 21)),
)
"""Extents, each a quarter or less above the last while they are small."""
_TYPICAL = 64
_MOST_SUMS_TRIED = 24
_RANK_OF_A_CACHE = 3
_STRIDES = 1, 2, 4, 8, 16
_BATCH = "batch"

Extent = tuple[int, int]
"""An input's position, and an axis."""
Sizes = dict[Extent, int]


class Misfit(ExecutionError):
    """The shapes fit up to some operator, whose constants have these extents."""

    operator = -1
    extents: Sequence[int] = ()


class Sampler:
    """`plan` plans for the inputs' shapes, if the model takes them. `limits` are the largest, where there are any.

    Extents in the same place of inputs that are declared alike are taken to change together.
    """

    def __init__(
        self, declared: Sequence[Shape], limits: Sequence[Shape | None], plan: Callable[[list[Shape]], Misfit | None]
    ) -> None:
        self._declared, self._limits, self._plan = declared, limits, plan
        self._groups: dict[object, list[Extent]] = {}
        for at, shape in enumerate(declared):
            for axis in (axis for axis, extent in enumerate(shape) if extent == DYNAMIC):
                self._groups.setdefault(_BATCH if axis == 0 < len(shape) - 1 else (shape, axis), []).append((at, axis))
        self._sum: tuple[Extent, Extent] | None = None
        """An extent that is longer than its group by another, as a mask is by the cache."""
        self._tried: dict[tuple[Shape, ...], Misfit | None] = {}

    def sweep(self, examples: Sequence[Sequence[Shape]]) -> list[list[Shape]]:
        """Those that fitted: the examples, which must fit, and what one group at a time can be changed to."""
        extents = [extent for group in self._groups.values() for extent in group]
        self._join_lengths_to_batch()
        self._tried |= dict.fromkeys(map(tuple, examples))
        seeds = [{(at, axis): shapes[at][axis] for at, axis in extents} for shapes in examples]
        seeds = seeds or list(self._first_fit())
        for seed in seeds:
            self._find_sum(seed)
            groups = sorted(self._groups.values(), key=lambda group: group is self._groups.get(_BATCH))
            for corner in product((None, 1, 0), repeat=min(len(groups), 3)):
                self._try(seed | {x: size for size, group in zip(corner, groups) for x in group if size is not None})
            for group in groups:
                alike = [extent for extent in extents if seed[extent] == seed[group[0]]]
                for size in self._ladder(group[0]):
                    self._try(seed | dict.fromkeys(group, size)) or self._try(seed | dict.fromkeys(alike, size))
            for corner in product((1, 0, 2), repeat=min(len(groups), 3)):
                self._try(seed | {x: size for size, group in zip(corner, groups) for x in group})
        return [list(shapes) for shapes, misfit in self._tried.items() if not misfit]

    def _join_lengths_to_batch(self) -> None:
        """A vector beside batched inputs has an entry for each of the batch, if the model takes that."""
        vectors = self._groups.get(((DYNAMIC,), 0), [])
        if vectors and _BATCH in self._groups and len(self._groups) > 2:
            seed = {x: min(_TYPICAL, self._limit(x)) for group in self._groups.values() for x in group}
            if self._try(seed | dict.fromkeys([*self._groups[_BATCH], *vectors], 1)):
                self._groups[_BATCH] += self._groups.pop(((DYNAMIC,), 0))

    def _first_fit(self) -> Iterator[Sizes]:
        """With a batch of 1, and one size for all other extents, or for those of the first input."""
        ones = {extent: 1 for group in self._groups.values() for extent in group}
        free = [extent for extent in ones if extent not in self._groups.get(_BATCH, ())]
        for size in sorted(LADDER[1:], key=lambda size: (size < _TYPICAL, abs(size - _TYPICAL))):
            for chosen in free, [extent for extent in free if extent[0] == free[0][0]]:
                seed = ones | {extent: min(size, self._limit(extent)) for extent in chosen}
                if size == _TYPICAL:
                    self._find_sum(seed)
                if self._try(seed):
                    yield seed
                    return
            if size == _TYPICAL and (mended := self._mended(ones | {x: min(size, self._limit(x)) for x in free})):
                yield mended
                return

    def _mended(self, seed: Sizes) -> Sizes | None:
        """An extent that is declared dynamic may have to match some weights, perhaps after a stride."""
        for _ in self._groups:
            if misfit := self._misfit(seed):
                sizes = [extent * stride for extent in misfit.extents for stride in _STRIDES]
                others = [seed | dict.fromkeys(group, size) for group in self._groups.values() for size in sizes]
                seed = max([seed, *others], key=lambda each: x.operator if (x := self._misfit(each)) else math.inf)
        return None if self._misfit(seed) else seed

    def _find_sum(self, seed: Sizes) -> None:
        free = [group for key, group in self._groups.items() if key != _BATCH]
        sums = [(x, other[0]) for group in free for x in group[:3] for other in free if other is not group]
        if not (self._sum or self._try(seed)):
            self._sum = next((each for each in sums[:_MOST_SUMS_TRIED] if not self._misfit(_summed(seed, *each))), None)

    def _ladder(self, extent: Extent) -> list[int]:
        return sorted({min(size, self._limit(extent)) for size in LADDER}, key=lambda size: size == 0)

    def _limit(self, extent: Extent) -> int:
        limits = self._limits[extent[0]]
        return limits[extent[1]] if limits and limits[extent[1]] != DYNAMIC else LADDER[-1]

    def _try(self, sizes: Sizes) -> bool:
        return (self._sum is not None and not self._misfit(_summed(sizes, *self._sum))) or not self._misfit(sizes)

    def _misfit(self, sizes: Sizes) -> Misfit | None:
        shapes = tuple(
            tuple(sizes.get((at, axis), extent) for axis, extent in enumerate(shape))
            for at, shape in enumerate(self._declared)
        )
        if shapes not in self._tried:
            self._tried[shapes] = self._plan(list(shapes)) if self._is_usual(sizes) else Misfit()
        return self._tried[shapes]

    def _is_usual(self, sizes: Sizes) -> bool:
        """A cache starts empty. Each other way of being empty is a class of its own, and would crowd out those used."""
        filled = [*self._groups.get(_BATCH, ()), *(x for x in sizes if len(self._declared[x[0]]) < _RANK_OF_A_CACHE)]
        filled += [x for x in sizes if x[0] == 0]
        return all(sizes[x] for x in filled) and all(size <= self._limit(x) for x, size in sizes.items())


def _summed(sizes: Sizes, longer: Extent, by: Extent) -> Sizes:
    return sizes | {longer: sizes[longer] + sizes[by]}
