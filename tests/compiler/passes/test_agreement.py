"""Random graphs give the same results with and without the transformers, and the transformers come to rest."""

import random

import numpy as np
import pytest

from onert_py.compiler.passes import neutral_transformers
from onert_py.compiler.transform import transform
from onert_py.loaders import load
from onert_py.options import Options
from tests.support.depth import how_many
from tests.support.transforming import build, normal, transformed

BATCH = -1


class RandomGraph:
    """Each step returns the call that it adds and the result's shape, or None if it does not fit its input."""

    def __init__(self, seed):
        self.rng, self.constants, self.lines = random.Random(seed), {}, []
        self.shapes = {"x": [self.rng.choice([1, 2, BATCH]), *self.rng.choices([1, 2, 3], k=3)]}
        self.inputs = f"float[{','.join(str(n).replace('-1', 'N') for n in self.shapes['x'])}] x"
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")] + [self.step_transpose] * 2
        while len(self.shapes) < 16:
            x = self.rng.choice(list(self.shapes)[-3:])
            if added := self.rng.choice(steps)(x, list(self.shapes[x]), self.rng.randrange(len(self.shapes[x]))):
                self.shapes[self.add(added[0])] = added[1]

    def model(self):
        outputs = dict.fromkeys([list(self.shapes)[-1], *self.rng.sample(list(self.shapes)[1:], 2)])
        return build(self.inputs, " ".join(self.lines), ", ".join(outputs), **self.constants)

    def add(self, call):
        self.lines.append(f"t{len(self.lines)} = {call}")
        return f"t{len(self.lines) - 1}"

    def constant(self, value):
        self.constants[f"c{len(self.constants)}"] = value
        return f"c{len(self.constants) - 1}"

    def step_transpose(self, x, shape, axis):
        order = self.rng.sample(range(len(shape)), len(shape))
        return f"Transpose<perm = {order}>({x})", [shape[at] for at in order]

    def step_conv(self, x, shape, axis):
        if len(shape) in (3, 4) and shape[1] != BATCH:
            weights = self.constant(normal(2, shape[1], *[1] * (len(shape) - 2)))
            return f"Conv({x}, {weights})", [shape[0], 2, *shape[2:]]

    def step_dense(self, x, shape, axis):
        return shape[-1] != BATCH and (f"MatMul({x}, {self.constant(normal(shape[-1], 3))})", [*shape[:-1], 3])

    def step_unary(self, x, shape, axis):
        return f"{self.rng.choice(['Relu', 'Tanh', 'Neg', f'Softmax<axis = {axis}>'])}({x})", shape

    def step_arithmetic(self, x, shape, axis):
        other = self.constant(normal(*[self.rng.choice([1, abs(n)]) for n in shape[axis:]]))
        return f"{self.rng.choice(['Add', 'Sub', 'Mul'])}({', '.join(self.rng.sample([x, other], 2))})", shape

    def step_join(self, x, shape, axis):
        fitting = [
            y
            for y, its in self.shapes.items()
            if len(its) <= len(shape) and all(m in (1, n) for m, n in zip(its[::-1], shape[::-1]))
        ]
        return f"Sub({x}, {self.rng.choice(fitting)})", shape

    def step_concat(self, x, shape, axis):
        other = self.rng.choice([y for y, its in self.shapes.items() if its == shape])
        shape[axis] *= 2
        return shape[axis] > 0 and (f"Concat<axis = {axis - len(shape)}>({x}, {other})", shape)

    def step_slice(self, x, shape, axis):
        shape[axis] = 1
        return f"Slice({x}, {', '.join(self.constant([n]) for n in (-1, 99, axis))})", shape

    def step_pad(self, x, shape, axis):
        if shape[axis] != BATCH:
            shape[axis] += 1
            return f"Pad({x}, {self.constant(np.eye(2 * len(shape), dtype=np.int64)[axis])})", shape

    def step_reduce(self, x, shape, axis):
        keep = len(shape) == 1 or self.rng.randrange(2)
        shape[axis : axis + 1] = [1] * keep
        return f"ReduceMean<keepdims = {int(keep)}>({x}, {self.constant([axis])})", shape

    def step_unsqueeze(self, x, shape, axis):
        shape.insert(axis, 1)
        return len(shape) < 6 and (f"Unsqueeze({x}, {self.constant([axis - len(shape)])})", shape)

    def step_squeeze(self, x, shape, axis):
        return len(shape) > 1 and shape.pop(axis) == 1 and (f"Squeeze({x}, {self.constant([axis])})", shape)

    def step_flatten(self, x, shape, axis):
        if BATCH not in shape[axis:]:
            kept = self.add(f"Shape<end = {axis}>({x})")
            target = self.add(f"Concat<axis = 0>({kept}, {self.constant([-1])})")
            return f"Reshape({x}, {target})", [*shape[:axis], int(np.prod(shape[axis:]))]


@pytest.mark.parametrize("seed", range(how_many(20, 800)))
def test_transformed_and_untransformed_graphs_agree(seed):
    model = RandomGraph(seed).model()
    transformed(model)
    graph = load(model).main
    transform([graph], neutral_transformers(graph), Options())
    assert [each.name for each in neutral_transformers(graph) if each.apply(graph)] == []
