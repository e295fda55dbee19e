"""MatMulNBits round the edges of tiles, words and blocks."""

from itertools import product

import numpy as np

from tests.support.cases import Case
from tests.support.transforming import build

ROWS = 1, 2, 3, 4, 5, 6, 7, 12, 13, 50
_COLUMNS = 1, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65, 100
PRODUCTS = {
    f"{bits} bits, blocks of {block}, level {level}, {points} zero points": (bits, block, level, points)
    for bits, block, level, points in product((2, 4, 8), (16, 32, 64, 256), (0, 4), ("no", "packed"))
}


def whole_steps(rng, rows, depth, block):
    """Quantizing loses nothing of these, so no rounding can flip. The first row has the largest sums there are."""
    steps = rng.integers(-127, 128, (rows, depth))
    steps[0], steps[:, ::block] = -127, 127
    return np.float32(steps * 2.0 ** rng.integers(-9, -5, (rows, depth // block + 1)).repeat(block, 1)[:, :depth])


def block_product(name):
    """The model, which has any number of rows, and a feed for each of ROWS."""
    bits, block, level, points = PRODUCTS[name]
    number = list(PRODUCTS).index(name)
    rng, columns = np.random.default_rng(number), _COLUMNS[number % len(_COLUMNS)]
    depth = (3 * block, block - 1, 2 * block + 1, block + 17, block)[number % 5]
    blocks = -(-depth // block)
    codes = rng.integers(0, 256, (columns, blocks, block * bits // 8), np.uint8)
    codes[0], codes[-1, 0] = 255, 0
    scales = rng.uniform(-1, 1, (columns, blocks)) / 2**bits
    model = build(
        f"float[1,S,{depth}] x",
        f"""p = com.microsoft.MatMulNBits<K={depth}, N={columns}, bits={bits}, block_size={block},
                accuracy_level={level}>(x, codes, scales, {'""' if points == "no" else "points"}, "", bias)
            y = Relu(p)""",
        "p" if number % 3 else "y",
        codes=codes,
        scales=np.float32(np.float16(scales) if number % 7 % 2 else scales),
        points=rng.integers(0, 256, (columns, -(-blocks * bits // 8)), np.uint8),
        bias=rng.normal(size=columns),
    )
    return model, [[whole_steps(rng, rows, depth, block)[None]] for rows in ROWS]


def block_product_case(name, turn):
    model, feeds = block_product(name)
    return Case(model, feeds[(list(PRODUCTS).index(name) + 3 * turn) % len(ROWS)], 1e-4)
