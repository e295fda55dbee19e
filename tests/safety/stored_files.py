"""Damaging what we have stored ourselves: cached Programs, and packages. A case follows from its number."""

import os
import random

import numpy as np

from onert_py import OnertError, Session
from tests.backends.bulk.packages import compiled
from tests.safety import mutation
from tests.support.samples import DIGITS


def campaign(folder, cache, numbers):
    """Yields each case's number, kind and verdict. `cache` is the empty folder of Programs that Sessions use."""
    model = DIGITS / "digits.tflite"
    package = compiled(model.read_bytes(), folder / "package")
    session = Session(model, threads=1)
    inputs = [np.random.default_rng(0).integers(0, 100, x.shape).astype(x.dtype) for x in session.inputs]
    expected = session.run(inputs)[0].tobytes()
    files = {"cache": sorted(cache.iterdir()), "package": sorted(filter(os.path.isfile, package.rglob("*")))}
    sound = {path: path.read_bytes() for paths in files.values() for path in paths}

    def verdict(kind):
        try:
            session = Session(model, threads=1) if kind == "cache" else Session(package, threads=1, allow_native=True)
            is_right = session.run(inputs)[0].tobytes() == expected and session.placement()
        except OnertError:
            return "FAULT: refused" if kind == "cache" else "refused at load"
        return "ran" if is_right else "FAULT: wrong result"

    for number in numbers:
        rng = random.Random(number)
        kind = rng.choice(list(files))
        victim = rng.choice(files[kind])
        for path in {*cache.iterdir(), *sound}:
            path.unlink(missing_ok=True)  # a Session may still map it
        for path, content in sound.items():
            path.write_bytes(mutation.raw_bytes(rng, content) if path == victim else content)
        yield number, kind, verdict(kind)
