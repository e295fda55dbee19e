"""Random ONNX graphs over an input of the shape [batch, 3, length]."""

import random
from itertools import count

import numpy as np

from tests.support.transforming import build

END = 2**63 - 1


class DynamicGraph:
    """A shape holds numbers, and names for the extents that vary. A step that does not fit its input returns None."""

    def __init__(self, seed, size=9):
        self.rng, self.values = random.Random(seed), np.random.default_rng(seed)
        self.constants, self.lines, self.names = {}, [], (f"n{at}" for at in count())
        self.shapes = {"x": ["batch", 3, "length"]}
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        while len(self.shapes) <= size:
            x = self.rng.choice(list(self.shapes)[-2:])
            shape = list(self.shapes[x])
            if added := self.rng.choice(steps)(x, shape, self.rng.randrange(len(shape))):
                self.shapes[self.add(added[0])] = added[1]

    def model(self):
        *others, last = list(self.shapes)[1:]
        outputs = [last, self.rng.choice(others), self.add(f"Shape({last})")]
        return build("float[N, 3, T] x", " ".join(self.lines), ", ".join(outputs), **self.constants)

    def add(self, call):
        self.lines.append(f"t{len(self.lines)} = {call}")
        return f"t{len(self.lines) - 1}"

    def constant(self, value):
        self.constants[f"c{len(self.constants)}"] = value
        return f"c{len(self.constants) - 1}"

    def weights(self, *shape):
        return self.constant(self.values.standard_normal(shape, np.float32) / np.float32(3))

    def extent(self, x, axis):
        return self.add(f"Shape<start = {axis}, end = {axis + 1}>({x})")

    def changed(self, shape, axis):
        return [*shape[:axis], next(self.names), *shape[axis + 1 :]]

    def is_signal(self, shape):
        return len(shape) == 3 and isinstance(shape[1], int)

    def step_transpose(self, x, shape, axis):
        order = self.rng.sample(range(len(shape)), len(shape))
        return f"Transpose<perm = {order}>({x})", [shape[at] for at in order]

    def step_slice(self, x, shape, axis):
        bounds = [0, 1, 5, 70, 48_000, END, -1, -3, -40, -END]
        start, end, step = *self.rng.sample(bounds, 2), self.rng.choice([1, 1, 2, 7, -1, -3])
        if self.rng.randrange(3):  # else most would be empty
            start, end = (self.rng.choice(bounds[:5]), END) if step > 0 else (-1, self.rng.choice(bounds[-3:]))
        arguments = ", ".join(self.constant([n]) for n in (start, end, axis, step))
        return isinstance(shape[axis], str) and (f"Slice({x}, {arguments})", self.changed(shape, axis))

    def step_roll(self, x, shape, axis):
        cut = self.add(f"Div({self.extent(x, axis)}, {self.constant([self.rng.choice([2, 3])])})")
        zero, end, where = (self.constant([n]) for n in (0, END, axis))
        front, back = self.add(f"Slice({x}, {zero}, {cut}, {where})"), self.add(f"Slice({x}, {cut}, {end}, {where})")
        return f"Concat<axis = {axis}>({back}, {front})", shape

    def step_pad(self, x, shape, axis):
        amounts = np.zeros((2, len(shape)), np.int64)
        amounts[:, axis] = self.rng.choices([0, 1, 2, 9], k=2)
        return f"Pad({x}, {self.constant(amounts.ravel())})", self.changed(shape, axis)

    def step_concat(self, x, shape, axis):
        other = self.rng.choice([y for y, its in self.shapes.items() if its == shape])
        return f"Concat<axis = {axis}>({x}, {other})", self.changed(shape, axis)

    def step_convolve(self, x, shape, axis):
        if self.is_signal(shape):
            taps, stride, dilation = self.rng.choice([1, 3, 5]), self.rng.choice([1, 1, 2]), self.rng.choice([1, 1, 3])
            groups, pads = self.rng.choice([1, shape[1]]), self.rng.choices([0, 1, 2], k=2)
            outputs = self.rng.choice([2, 9, 18]) if groups == 1 else groups
            attributes = f"group = {groups}, strides = [{stride}], dilations = [{dilation}], pads = {pads}"
            weights = self.weights(outputs, shape[1] // groups, taps)
            return f"Conv<{attributes}>({x}, {weights})", [shape[0], outputs, next(self.names)]

    def step_upsample(self, x, shape, axis):
        if self.is_signal(shape):
            call = f"ConvTranspose<strides = [2], pads = [1, 1]>({x}, {self.weights(shape[1], 2, 4)})"
            return call, [shape[0], 2, next(self.names)]

    def step_pool(self, x, shape, axis):
        call = f"{self.rng.choice(['MaxPool', 'AveragePool'])}<kernel_shape = [3], strides = [2], pads = [1, 1]>({x})"
        return self.is_signal(shape) and (call, self.changed(shape, 2))

    def step_dense(self, x, shape, axis):
        columns = self.rng.choice([1, 4, 17])
        return isinstance(shape[-1], int) and (
            f"MatMul({x}, {self.weights(shape[-1], columns)})",
            [*shape[:-1], columns],
        )

    def step_gram(self, x, shape, axis):
        if self.is_signal(shape):
            scaled = self.add(f"Softmax({x})")
            return f"MatMul({scaled}, {self.add(f'Transpose<perm = [0, 2, 1]>({x})')})", [shape[0], shape[1], shape[1]]

    def step_unary(self, x, shape, axis):
        return f"{self.rng.choice(['Relu', 'Tanh', 'Sigmoid', f'Softmax<axis = {axis}>'])}({x})", shape

    def step_centre(self, x, shape, axis):
        kind = self.rng.choice(["ReduceMean", "ReduceMax"])
        return f"Sub({x}, {self.add(f'{kind}({x}, {self.constant([axis])})')})", shape

    def step_ramp(self, x, shape, axis):
        size = self.add(f"Squeeze({self.extent(x, len(shape) - 1)})")
        positions = self.add(f"Range({self.constant(0)}, {size}, {self.constant(1)})")
        real, count = self.add(f"Cast<to = 1>({positions})"), self.add(f"Cast<to = 1>({size})")
        return f"Add({x}, {self.add(f'Div({real}, {count})')})", shape

    def step_gather(self, x, shape, axis):
        shape[axis] = 3
        return f"Gather<axis = {axis}>({x}, {self.constant([-1, 0, -1])})", shape

    def step_merge(self, x, shape, axis):
        if len(shape) > 2 and axis + 1 < len(shape):
            merged = self.add(f"Mul({self.extent(x, axis)}, {self.extent(x, axis + 1)})")
            parts = self.add(f"Shape<end = {axis}>({x})"), merged, self.add(f"Shape<start = {axis + 2}>({x})")
            target = self.add(f"Concat<axis = 0>({', '.join(parts)})")
            return f"Reshape<allowzero = 1>({x}, {target})", [*shape[:axis], next(self.names), *shape[axis + 2 :]]

    def step_stretch(self, x, shape, axis):
        if len(shape) < 3:
            wider = self.add(f"Unsqueeze({x}, {self.constant([1])})")
            return f"Expand({wider}, {self.constant([1, 2, *[1] * (len(shape) - 1)])})", [shape[0], 2, *shape[1:]]

    def step_branch(self, x, shape, axis):
        is_long = self.add(f"Greater({self.extent(x, axis)}, {self.constant([self.rng.choice([1, 20, 3000])])})")
        a, b = next(self.names), next(self.names)
        branches = (
            f"then_branch = {a} () => ({a}) {{ {a} = Neg({x}) }}, else_branch = {b} () => ({b}) {{ {b} = Abs({x}) }}"
        )
        return f"If<{branches}>({is_long})", shape
