"""Every choice of the tuner's on the device at hand: `python -m tests.backends.opencl.variants`, with ALL_CASES."""

import re
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from onert_py.backends.opencl.device import open_device
from onert_py.backends.opencl.tuning import Tuning, choices
from tests.backends.opencl import geometry, nodes
from tests.backends.opencl.networks import assert_matches_reference, residual_block
from tests.support.cases import case_names, make_case
from tests.support.depth import how_many, sample

WEIGHTED = re.compile("conv_2d|depthwise|transpose_conv|.*fully_connected|batch_matmul|hybrid")


def variants(abilities):
    """Each choice by itself, and then all fields changed at once, by name."""
    default, options = Tuning.default(abilities), choices(abilities)
    changes = [{name: value} for name, values in options.items() for value in values if value != getattr(default, name)]
    rng = np.random.default_rng(0)
    changes += [{name: values[rng.integers(len(values))] for name, values in options.items()} for _ in range(8)]
    return {str(change): replace(default, **change) for change in [{}, *changes]}


def cases(seed):
    """Each variant meets other random sizes, and other op cases."""
    rng = np.random.default_rng(seed)
    yield from (residual_block(), residual_block(np.int8))
    for _ in range(how_many(0, 6)):
        yield rng.choice(geometry.MAKERS)(rng, rng.choice([np.float32, np.int8]))
        yield make_case(rng.choice(list(filter(WEIGHTED.match, case_names()))))


def assert_variants_match_reference(device, abilities):
    tunings = variants(abilities)
    for name in dict.fromkeys(["{}", *sample(tunings, 20)]):
        print(name, flush=True)
        shares_work = name == "{}" or any(field in name for field in ("team", "group", "lanes"))
        with patch.object(device, "tuning", tunings[name]):
            for case in cases(list(tunings).index(name)):
                assert_matches_reference(case, device=device.number)
            for node in nodes.LONG.values() if shares_work and not abilities.is_cpu else ():
                nodes.assert_matches_reference(*node, device=device.number)


if __name__ == "__main__":
    assert_variants_match_reference(open_device(), open_device().abilities)
