"""What is done once: compiling a kernel, and packing weights."""

import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest

import onert_py
from onert_py.backends.cpu.convolution.direct import WeightedWindowOp
from onert_py.backends.cpu.convolution.window_op import TiledWindowOp
from onert_py.backends.cpu.host import host_target
from onert_py.backends.cpu.layers import matmul
from onert_py.backends.cpu.planning import row_passes
from scripts import soak
from tests.backends.cpu.machines import Setup, guarded_memory
from tests.backends.cpu.networks import Network
from tests.support.cases import assert_same, random_values
from tests.support.samples import DIGITS, ROOT

START = """
import sys
import numpy as np
import onert_py
from onert_py.backends.cpu.codegen.function import Function

built, begin = [], Function.__init__
Function.__init__ = lambda self, target: built.append(begin(self, target))
session = onert_py.Session(sys.argv[1], threads=2)
session.run([np.ones(np.abs(x.shape), x.dtype) for x in session.inputs])
print(bool(built), "llvmlite.binding" in sys.modules)
"""


def test_a_warm_start_builds_no_ir_and_loads_no_llvm(tmp_path, monkeypatch):
    monkeypatch.setenv("ONERT_PY_CACHE", str(tmp_path))
    starts = [subprocess.check_output([sys.executable, "-c", START, DIGITS], cwd=ROOT, text=True) for _ in range(2)]
    assert starts == ["True True\n", "False False\n"]


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("dynamic", [(0,), (0, 1, 2)])
@pytest.mark.slow
def test_new_shapes_repack_nothing(dtype, dynamic):
    network = Network(dtype)
    x = network.image(1, 6, 7, 5)
    y = network.sum(x, network.filter(network.filter(network.filter(x, 19), 19, None, (3, 3)), 5))
    for tensor in x, *(operator[2][0] for operator in network.operators):
        tensor.dynamic = dynamic
    model, setup = network.build(y), Setup(host_target().name, threads=2)
    packing = patch.object(WeightedWindowOp, "panels", autospec=True, side_effect=WeightedWindowOp.panels)
    sizes = (1, 6, 7), (4, 1, 13), (7, 5, 4), (1, 9, 1), (1, 6, 7)
    feeds = [[random_values(network.rng, [*each[: len(dynamic)], *x.shape[len(dynamic) :]], dtype)] for each in sizes]
    expected = list(map(onert_py.Session(model, "reference").run, feeds))
    with setup.installed(), guarded_memory(), packing as panels:
        session = setup.session(model)
        packed = panels.call_count
        for inputs, outputs in zip(feeds, expected):
            assert_same(session.run(inputs), outputs)
    assert panels.call_count == packed > 0


def test_the_work_of_binding_does_not_grow_with_the_length_or_the_batch():
    def calls_planned(batch, length):
        session = onert_py.Session(soak.attention_blocks(10, batch), threads=1)
        with (
            patch.object(row_passes, "map_calls", wraps=row_passes.map_calls) as passes,
            patch.object(matmul, "product_calls", wraps=matmul.product_calls) as products,
        ):
            session.run(soak.ones(session, length))
        return passes.call_count, products.call_count

    assert calls_planned(2, 256) == calls_planned(8, 512) > (0, 0)


def test_a_convolution_is_planned_no_more_often_for_a_larger_batch():
    def blocks_planned(batch):
        network = Network(np.float32)
        model = network.build(network.filter(network.filter(network.image(batch, 6, 7, 5), 19), 19, None, (3, 3)))
        with patch.object(TiledWindowOp, "calls", autospec=True, side_effect=TiledWindowOp.calls) as calls:
            onert_py.Session(model, threads=1)
        return calls.call_count

    assert blocks_planned(3) == blocks_planned(3000) > 0
