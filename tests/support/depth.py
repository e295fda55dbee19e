"""How many of the cases a run of the tests takes. ALL_CASES=1 takes all, and ALL_CASES=3 at least a third."""

import os
import zlib

_ONE_IN = int(os.environ.get("ALL_CASES") or 0)
IS_THOROUGH = _ONE_IN > 0
"""Every distinct kernel has to be compiled, which takes PoCL a good part of a second, so the default is a share."""


def sample(names, one_in):
    """A share that is the same in every run."""
    one_in = min(one_in, _ONE_IN or one_in)
    return [name for name in names if zlib.crc32(name.encode()) % one_in == 0]


def how_many(usual, most):
    """Of seeds or rounds."""
    return max(most // _ONE_IN, usual) if IS_THOROUGH else usual
