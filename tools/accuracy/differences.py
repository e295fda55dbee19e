"""Backends and other runtimes against the reference, over any number of inputs."""

from __future__ import annotations

import shlex
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path

from onert_py.errors import OnertError
from onert_py.ir import Array
from onert_py.loaders import Request, load
from onert_py.testing import BackendResult, Comparison, Divergence, compare
from onert_py.testing.comparison import Comparer
from onert_py.testing.deviation import TOLERANCE, deviation
from onert_py.tools.accuracy.reproducer import smallest_reproducer
from onert_py.tools.accuracy.roundings import explain
from onert_py.tools.arguments import backend_options, open_session, session_options
from onert_py.tools.bench.peers import PEERS, Peer, PeerSetup
from onert_py.tools.bench.timing import burst_ms
from onert_py.tools.editing import ModelFile, open_model_file
from onert_py.tools.io.inputs import Feed
from onert_py.tools.io.samples import Samples
from onert_py.tools.io.tensor_files import npz_content
from onert_py.tools.report import Report


@dataclass(frozen=True)
class _Finding:
    """A runtime's result for one input."""

    result: BackendResult
    file: str
    feed: Feed
    comparison: Comparison

    @property
    def severity(self) -> tuple[bool, bool, float]:
        return bool(self.result.divergence), not self.result.equal, self.result.error


class Differences:
    """Keeps each runtime's worst result."""

    def __init__(self, args: Namespace, names: Sequence[str]) -> None:
        self._args = args
        self._worst: dict[str, _Finding] = {}
        self._differing: dict[str, list[str]] = {}
        comparer = Comparer(args.model, [x for x in names if x not in PEERS], args.tolerance, session_options(args))
        self._samples = Samples(args, comparer.reference)
        with ExitStack() as stack:
            peers: dict[str, Peer] = {}
            for file, (feed, *_) in self._samples:
                for name in (name for name in names if name in PEERS and name not in peers):
                    peers[name] = stack.enter_context(closing(self._peer(name, feed)))
                comparison = comparer.compare(feed)
                for result in (*comparison.results, *(self._peer_result(x, feed, comparison) for x in peers.values())):
                    self._note(_Finding(result, file, feed, comparison))

    def _peer(self, name: str, feed: Feed) -> Peer:
        return Peer(name, PeerSetup.of(self._args, [feed], exact=True))

    def _peer_result(self, peer: Peer, feed: Feed, comparison: Comparison) -> BackendResult:
        found = deviation(peer.load(feeds=[feed])[0], comparison.expected, self._args.tolerance)
        return BackendResult(peer.name, found.error, found.equal, peer.measure(partial(burst_ms, seconds=0)), [], None)

    def _note(self, finding: _Finding) -> None:
        name = finding.result.backend
        self._worst[name] = max(self._worst.get(name, finding), finding, key=lambda each: each.severity)
        self._differing.setdefault(name, []).extend([] if finding.result.equal else [finding.file])

    @cached_property
    def _file(self) -> ModelFile:
        return open_model_file(self._args.model, load(self._args.model, Request(self._args.signature)))

    def report(self) -> Report:
        results = list(map(self._result, self._worst.values()))
        return {
            "model": self._args.model,
            "reference_ms": min(finding.comparison.reference_ms for finding in self._worst.values()),
            "results": results,
            **self._samples.report(),
            "passed": all(result["equal"] for result in results),
        }

    def _result(self, finding: _Finding) -> Report:
        found = finding.result
        result: Report = {"name": found.backend, "error": found.error, "equal": found.equal, "ms": found.ms}
        if found.backend in PEERS:
            result |= self._peer_verdict(finding)
        else:
            result |= {"verdict": str(found), "only_roundings": found.only_roundings}
        result["layers"] = list(map(asdict, found.layers))
        result["divergence"] = found.divergence and asdict(found.divergence.layer)
        if self._samples.folder:
            result |= {"file": finding.file, "differing_files": self._differing[found.backend]}
        return result

    def _peer_verdict(self, finding: _Finding) -> Report:
        found, tolerance = finding.result, self._args.tolerance
        title = found.backend + (" (its reference kernels)" if found.backend == "litert" else "")
        if found.equal:
            return {"verdict": f"{title}: equal"}
        try:
            with closing(self._peer(found.backend, finding.feed)) as peer:
                explanation = explain(
                    self._file,
                    finding.feed,
                    lambda content: peer.load(model=content, path=None)[0],
                    lambda outputs: deviation(outputs, finding.comparison.expected, tolerance).error,
                    found.error,
                    tolerance,
                )
        except OnertError as error:
            return {"verdict": f"{title}: the outputs differ, and its layers cannot be watched: {error}"}
        if explanation is None:
            return {"verdict": f"{title}: the outputs differ"}
        cause = "only by quantized roundings" if explanation.only_roundings else "by more than roundings"
        verdict = f"{title}: the outputs differ {cause}: {explanation.text}"
        return {"verdict": verdict, "only_roundings": explanation.only_roundings}

    def evidence(self, path: Path) -> tuple[Report, dict[Path, bytes]]:
        """For the first backend that diverges: the layer's arrays and, beside those, a model that reproduces it."""
        finding = next((each for each in self._worst.values() if each.result.divergence), None)
        if finding is None or not (divergence := finding.result.divergence):
            return {}, {}
        report, files = {"saved": str(path)}, {path: _arrays(divergence)}
        args, backend = self._args, finding.result.backend

        def values_of(keys: Sequence[str | int]) -> list[Array]:
            return open_session(args, backends="reference", outputs=keys).run(finding.feed)

        def diverges(content: bytes, inputs: Feed) -> bool:
            comparison = compare(content, inputs, backend, tolerance=args.tolerance, **backend_options(args))
            return comparison.results[0].divergence is not None

        try:
            part = smallest_reproducer(self._file, divergence.operators, values_of, diverges)
        except OnertError as error:
            return report | {"no_reproducer": str(error)}, files
        model, inputs = (path.with_name(f"{path.stem}.op.{suffix}") for suffix in (self._file.suffix, "npz"))
        files |= {model: part.content, inputs: npz_content([""] * len(part.inputs), part.inputs)}
        reproducer = {"model": str(model), "inputs": str(inputs), "operators": part.operators}
        return {**report, "reproducer": {**reproducer, "command": self._command(model, inputs, backend)}}, files

    def _command(self, model: Path, inputs: Path, backend: str) -> str:
        tolerance = None if self._args.tolerance == TOLERANCE else self._args.tolerance
        flags = {"input": inputs, "backends": backend, "tolerance": tolerance, **backend_options(self._args)}
        words = [f"--{name}" if x is True else f"--{name}={x}" for name, x in flags.items() if _is_set(x)]
        return shlex.join(["onert-py", "compare", f"./{model}" if str(model).startswith("-") else str(model), *words])


def _arrays(divergence: Divergence) -> bytes:
    groups = {"input": divergence.inputs, "output": divergence.outputs, "expected": divergence.expected}
    arrays = {f"{kind}_{at}": array for kind, group in groups.items() for at, array in enumerate(group)}
    return npz_content(list(arrays), list(arrays.values()))


def _is_set(value: object) -> bool:
    return value is not None and value is not False
