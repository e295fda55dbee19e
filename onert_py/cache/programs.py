"""Finding a model in the cache before it is parsed, and leaving it there once it is compiled."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from onert_py.backends.cpu import host
from onert_py.cache.entry import READERS, CachedModel, Entry
from onert_py.cache.stores import Damaged, Stores
from onert_py.compiled import Compiled
from onert_py.errors import OnertError
from onert_py.exec.affinity import confined_to
from onert_py.exec.execution import CompiledModel
from onert_py.exec.memory import HOST
from onert_py.interface import TensorInfo
from onert_py.ir import Element
from onert_py.ir.program import Fields, Program, described_tensor, element_of, shape_of
from onert_py.options import Options
from onert_py.source import Source
from onert_py.support.disk_cache import PROGRAMS, DiskCache, name_of

if TYPE_CHECKING:
    from onert_py.backends.cpu.runtime.pool import ThreadPool

_FREE_OPTIONS = "backends threads cpus spin strict fp16 deterministic workspace shares_weights"
_UNPICKLABLE = pickle.PicklingError, TypeError, AttributeError, RecursionError


def applies_to(options: Options) -> bool:
    """Only `cpu` makes Programs. Options for looking into the compiler need it to run."""
    usual = Options(**{name: getattr(options, name) for name in _FREE_OPTIONS.split()})
    return options == usual and options.backends in (("cpu",), ("cpu", "reference"))


class ProgramCache:
    """For one model. Its entry points share `pools`, which go by the number of threads and whether they spin."""

    def __init__(self, source: Source, pools: dict[tuple[int, bool], ThreadPool]) -> None:
        self._source, self._pools, self._disk = source, pools, DiskCache(PROGRAMS)

    def key(self, settings: object) -> str | None:
        """`settings` are all else that decides what is compiled. None if this cannot be cached."""
        try:
            machine = host.processor("host"), host.default_threads()
            return self._source.name and f"{release()} {self._source.name} {machine} {pickle.dumps(settings).hex()}"
        except (OnertError, *_UNPICKLABLE):
            return None

    def find(self, key: str, resolve: Callable[[dict[str, str]], Options]) -> Compiled | None:
        """`resolve` gives the options, from the model's own configuration."""
        with suppress(OSError, ValueError, Damaged, OnertError):
            program = Program.of(
                self._source.name or "", HOST.copy_of(np.frombuffer(self._disk.get(key) or b"", np.uint8))
            )
            fields = program.description["cache"]
            options = resolve(fields["config"])
            if self._source.matches(fields["files"]) and str(_threads(options)) in program.description["graphs"]:
                entry = Entry(self._disk, key, program, Stores(self._disk, fields["family"], fields["stores"]))
                entry.verify()
                if fields["files"] != self._source.fingerprints() or fields["stores"] != entry.stores.listed:
                    fields["files"] = self._source.fingerprints()  # the next start need not read them
                    entry.save(program)
                return self._started(entry, options)
        return None

    def keep(self, key: str, compiled: Compiled, options: Options) -> Compiled:
        """The same model, now running from the cache, unless it cannot be kept there."""
        from onert_py.cache.growth import Growth
        from onert_py.cache.pickling import dumped

        model, files = compiled.model, self._source.fingerprints()
        assert isinstance(model, CompiledModel)
        if files is None:
            return compiled
        family = family_of([digest for _, digest, _ in files] or self._source.name)
        stores = Stores(self._disk, family)
        try:
            pieces = stores.keep(dumped([model, compiled.readers()]))
        except (OSError, *_UNPICKLABLE):
            return compiled
        graphs, threads = list(model.executors), _threads(options)
        fields: Fields = {"files": files, "family": family, "pieces": pieces, "reads": [], "config": compiled.config}
        fields |= {"signatures": compiled.signatures, "has_fallbacks": compiled.has_fallbacks}
        fields["initializers"] = list(map(graphs.index, model.initializing_graphs))
        description = {"cache": fields, "signatures": [_signature(compiled)], "graphs": {str(threads): {}}}
        nothing = np.empty(0, np.uint8)
        growth = Growth(model, Program(self._source.name or "", description, nothing, nothing), stores)
        description |= growth.recorder.machine(is_threaded=threads > 1)
        description["variables"] = dict(zip(model.variables, growth.recorder.arrays(list(model.variables.values()))))
        entry = Entry(self._disk, key, growth.program(), stores)
        entry.save(entry.program)  # even if no plan is native, the next start need not read the model
        return self._started(entry, options)

    def _started(self, entry: Entry, options: Options) -> Compiled:
        (signature,), fields = entry.program.description["signatures"], entry.fields
        sharing = _threads(options), options.spin
        model = CachedModel(entry, options.spin, self._pools.get(sharing))
        self._pools[sharing] = model.pool
        inputs, outputs = (list(map(_info, signature[side])) for side in ("inputs", "outputs"))
        readers = cache(partial(entry.unpickled, READERS))
        described = signature["name"], fields["signatures"], fields["config"], fields["has_fallbacks"]
        return Compiled(model, inputs, outputs, readers, *described)


def family_of(content: object) -> str:
    """Models of one content share their stores."""
    return name_of(f"{host.host_target()} {content}")


def _threads(options: Options) -> int:
    with confined_to(options.cpus):
        return options.threads or host.default_threads()


def _signature(compiled: Compiled) -> Fields:
    inputs, outputs = (
        [described_tensor(info.name, info.shape, Element(info.dtype, info.quantization)) for info in side]
        for side in (compiled.inputs, compiled.outputs)
    )
    return {"name": compiled.signature, "graph": 0, "inputs": inputs, "outputs": outputs}


def _info(tensor: Fields) -> TensorInfo:
    element = element_of(tensor)
    return TensorInfo(tensor["name"], shape_of(tensor), element.dtype, element.quantization)


@cache
def release() -> str:
    """Changes with any file of ours, and with the libraries whose objects are pickled."""
    package, *checkout = sys.modules["onert_py"].__path__
    folders = [package, *(os.path.join(root, name) for root in checkout for name in ("backends", "compiler"))]
    return name_of(f"{sys.version} {np.__version__} {sorted(stamp for folder in folders for stamp in _stamps(folder))}")


def _stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                yield entry.path, entry.stat().st_size, entry.stat().st_mtime_ns
            elif entry.name != "__pycache__" and entry.is_dir():
                yield from _stamps(entry.path)
