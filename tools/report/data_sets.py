"""A model's results for each file of a folder, and their summary."""

from __future__ import annotations

from collections.abc import Sequence

from onert_py.errors import InputError
from onert_py.ir import Array
from onert_py.session import Session
from onert_py.tools.accuracy.classes import Classifier, Truth, accuracy, place_of, truth_of
from onert_py.tools.io.samples import data_set_lines
from onert_py.tools.report import Report
from onert_py.tools.report.outputs import class_text, ranking, result_of, show_result
from onert_py.tools.report.terminal import joined, say, show_table

_MOST_CLASSES = 20


class Tally:
    def __init__(self, session: Session, files: Sequence[str], labels: Sequence[str], top: int | None) -> None:
        self._session, self._files, self._labels, self._top = session, files, labels, top
        self._classifier: Classifier | None = None
        self._truth = Truth({}, "")
        self._results: list[Report] = []

    def add(self, name: str, windows: Sequence[Sequence[Array]]) -> None:
        if not self._results:
            self._classifier = Classifier.of(self._session, windows[0], self._labels)
            self._truth = truth_of(self._files, self._classifier) if self._classifier else self._truth
        result: Report = {"file": name}
        if self._classifier and (self._classifier.labels or self._truth.classes or self._top):
            scores = self._classifier.scores(self._session, windows)
            if scores.size != self._classifier.classes:
                raise InputError(f"{name} gives {scores.size} scores, but earlier files {self._classifier.classes}")
            result["top"] = [ranking(scores, self._classifier.labels, self._top or 1)]
            if name in self._truth.classes:
                result |= {"class": self._truth.classes[name], "place": place_of(self._truth.classes[name], scores)}
        else:
            result |= result_of(self._session, windows[0], self._labels, self._top)
        self._results.append(result)

    def report(self) -> Report:
        scored = [result for result in self._results if "class" in result]
        if not scored or not self._classifier:
            return {"results": self._results} | ({"no_accuracy": self._truth.method} if self._truth.method else {})
        found = accuracy(scored, self._classifier.labels)
        return {"results": self._results, "accuracy": {"method": self._truth.method, **found}}


def show_data_set(report: Report) -> None:
    """With an accuracy to show, the files are only listed if -v asks."""
    for result in report["results"] if "each_ms" in report or "accuracy" not in report else ():
        if "outputs" in result:
            say(result["file"])
            show_result(result)
        else:
            best = joined(f"{class_text(entry)} {entry['score']:.4f}" for entry in result["top"][0])
            mistake = f"; its own class is number {result['place']}" if result.get("place", 1) > 1 else ""
            say(f"{result['file']}: {best}{mistake}")
    if found := report.get("accuracy"):
        classes = sorted(found["classes"], key=lambda each: each["top_1"])[:_MOST_CLASSES]
        title = "Classes" if len(classes) == len(found["classes"]) else f"The {len(classes)} weakest classes"
        rows = [(x["class"], x["label"] or "", x["files"], f"{x['top_1']:.1%}", f"{x['top_5']:.1%}") for x in classes]
        show_table(title, [">class", "label", ">files", ">top-1", ">top-5"], rows)
    say("", *data_set_lines(report))
    if found:
        say(f"Folders became classes by {found['method']}")
        say(f"Top-1 accuracy {found['top_1']:.2%}, top-5 {found['top_5']:.2%}, on {found['files']} files")
    if "no_accuracy" in report:
        say(f"No accuracy: {report['no_accuracy']}")
