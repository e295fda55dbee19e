"""Models of filters with any window, and random chains of them."""

from dataclasses import replace

import numpy as np

from tests.backends.opencl import networks
from tests.cases.convolution import NONE, RELU, RELU6, RELU_N1_TO_1, SAME, VALID, weights_and_bias, window_fields
from tests.support.cases import random_values

ACTIVATIONS = [NONE, RELU, RELU6, RELU_N1_TO_1]


class Network(networks.Network):
    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def filter(self, x, outputs, groups=1, kernel=(1, 1), activation=NONE, **window):
        """A convolution, or with `groups=None` a depthwise one."""
        shape, fields = _slide(x, kernel, **window)
        y, fields["fused_activation_function"] = self.result((*shape, outputs)), activation
        if groups:
            constants = weights_and_bias(self.rng, x, (outputs, *kernel, x.shape[3] // groups))
            if self.dtype == np.int16:  # the sums must fit 32 bits, or `cpu` refuses the node
                constants[0].data //= 1 + constants[0].data[0].size // 400
            return self.add("CONV_2D", [x, *constants], y, "Conv2DOptions", **fields)
        constants = weights_and_bias(self.rng, x, (1, *kernel, outputs), axis=3)
        fields["depth_multiplier"] = outputs // x.shape[3]
        return self.add("DEPTHWISE_CONV_2D", [x, *constants], y, "DepthwiseConv2DOptions", **fields)

    def pool(self, x, kind, kernel, activation=NONE, **window):
        shape, fields = _slide(x, kernel, **window)
        fields = {name: value for name, value in fields.items() if "dilation" not in name}
        fields |= {"filter_height": kernel[0], "filter_width": kernel[1], "fused_activation_function": activation}
        return self.add(f"{kind}_POOL_2D", [x], replace(x, shape=(*shape, x.shape[3])), "Pool2DOptions", **fields)

    def binary(self, code, a, b, activation=NONE):
        y = self.result(np.broadcast_shapes(a.shape, b.shape))
        return self.add(code, [a, b], y, f"{code.title()}Options", fused_activation_function=activation)

    def constant(self, *shape):
        return replace(self.result(shape), data=random_values(self.rng, shape, self.dtype))

    def random_window(self, x, dilated=True):
        kernel = self.pick([(3, 3), (3, 3), (5, 5), (1, 3), (2, 2), (4, 1), (1, 1)])
        dilation = self.pick([(1, 1), (1, 1), (2, 2), (1, 3)]) if dilated else (1, 1)
        fits = all((size - 1) * step < extent for size, step, extent in zip(kernel, dilation, x.shape[1:3]))
        return {
            "kernel": kernel,
            "stride": self.pick([(1, 1), (1, 1), (1, 1), (2, 2), (3, 1), (1, 2)]),
            "dilation": dilation,
            "padding": self.pick([SAME, SAME, VALID]) if fits else SAME,
            "activation": self.pick(ACTIVATIONS),
        }

    def random_step(self, x, earlier, widths):
        """One more operator after `x`. A residual comes from the `earlier` tensors."""
        kind = self.pick(["pointwise", "window", "depthwise", "depthwise", "pool", "residual", "side", "unary"])
        residuals = [each for each in earlier if each.shape == x.shape]
        if kind == "pointwise":
            return self.filter(x, self.pick([*widths, earlier[0].shape[3]]), activation=self.pick(ACTIVATIONS))
        if kind == "window":
            return self.filter(x, self.pick(widths), **self.random_window(x))
        if kind == "depthwise":
            return self.filter(x, x.shape[3], None, **self.random_window(x))
        if kind == "pool":
            return self.pool(x, self.pick(["MAX", "AVERAGE"]), **self.random_window(x, dilated=False))
        if kind == "unary" and self.dtype != np.int16:
            return self.apply(self.pick(["HARD_SWISH", "RELU6", "GELU"]), x)
        images, rows, pixels, channels = x.shape
        epilogue_inputs = [(channels,), (), (images, 1, 1, channels), (1, rows, pixels, 1), x.shape]
        other = (
            self.pick(residuals)
            if kind == "residual"
            else self.pick([self.constant, self.image])(*self.pick(epilogue_inputs))
        )
        return self.binary(self.pick(["ADD", "SUB", "MUL"]), *self.pick([(x, other), (other, x)]))


def _slide(x, kernel, stride=(1, 1), dilation=(1, 1), padding=SAME):
    """The output's shape without its channels, and the operator's options."""
    extents = np.array(x.shape[1:3]) - (padding == VALID) * (np.array(kernel) - 1) * dilation
    return (x.shape[0], *(-(-extents // stride)).tolist()), window_fields(stride, dilation, padding, NONE)
