import os
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from onert_py.tools.report import terminal
from tests.support.samples import DIGITS, SEVEN, accumulator, difference, echo, saved, saved_sound
from tests.tools.planting import off_by_one

LABELS = ["ant", "bee", "café au lait", "dog", "eel", "fox", "gnu"]


def put(path, values):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.float32(values))


def data_set(folders, prefix="data"):
    """For a model that echoes 7 scores: the true class is first, second and last in each of the folders."""
    for true_class, folder in folders.items():
        for place, score in ((1, 9), (2, 5.5), (7, -1)):
            put(f"{prefix}/{folder}/{place}.npy", np.insert(np.arange(1.0, 7), true_class, score))
    return saved(echo((7,))), "-i", "data"


def labels(lines):
    Path("labels.txt").write_text("\n".join(lines))
    return "--labels", "labels.txt"


@pytest.mark.parametrize(
    ("folders", "lines"),
    [
        ({1: "bee", 2: "café au lait"}, LABELS),
        ({1: "Bee", 2: unicodedata.normalize("NFD", "Café_au-lait")}, LABELS),
        ({1: "bee", 3: "dog"}, [f"{at} {label}" for at, label in enumerate(LABELS)]),
        ({1: "bee", 3: "dog"}, [f'{at},"{label}"' for at, label in enumerate(LABELS)]),
        ({1: "n011", 3: "n013"}, [f"n01{at} {label}, other {at}" for at, label in enumerate(LABELS)]),
        ({1: "bee", 3: "other 3"}, [f"n01{at} {label}, other {at}" for at, label in enumerate(LABELS)]),
        ({0: "6", 5: "1"}, "6543210"),
        ({1: "001", 6: "6"}, LABELS),
        ({1: "1", 6: "6"}, None),
        (dict(enumerate(["B", "a", "a10", "a2", "c", "d", "e"])), None),
    ],
)
def test_folders_become_classes(cli, folders, lines):
    found = cli.json("run", *data_set(folders, "data/val"), *(labels(lines) if lines else ()))["accuracy"]
    assert (found["files"], found["top_1"], found["top_5"]) == (3 * len(folders), 1 / 3, 2 / 3)
    assert [each["class"] for each in found["classes"]] == list(folders)


@pytest.mark.parametrize(
    ("folders", "lines", "cause"),
    [
        ({1: "bee", 3: "dogs"}, LABELS, "'dogs' names no class, as others beside it do; rename it (perhaps 'dog')"),
        ({1: "bee"}, ["bee", *LABELS[1:]], "fits the classes [0, 1]"),
        ({1: "1", 6: "7"}, LABELS, "'7' names no class"),
        ({1: "bee"}, LABELS[:3], "one score for each of the 3 labels"),
    ],
)
def test_a_folder_whose_class_is_in_doubt_is_named(cli, folders, lines, cause):
    assert cause in cli.error("run", *data_set(folders), *labels(lines))


def test_other_folders_get_predictions_and_the_reason_for_no_accuracy(cli):
    text = cli.text("run", *data_set({1: "monday"}), *labels(LABELS))
    assert "monday/1.npy: bee (class 1) 9.0000" in text
    assert "No accuracy: no folder names one of the 7 classes" in text


def test_an_unreadable_file_is_reported_and_litter_is_not(cli):
    folder = Path("data/7")
    (folder / ".ipynb_checkpoints").mkdir(parents=True)
    for name in ("a.PNG", "b.jpg", "ü b=c.bmp", ".ipynb_checkpoints/a.png"):
        Image.open(SEVEN).convert("RGB").save(folder / name)
    for name in ("._a.PNG", "Thumbs.db", "a.txt", "empty.png"):
        (folder / name).touch()
    (folder / "cut.png").write_bytes(SEVEN.read_bytes()[:60])
    (folder / "gone.png").symlink_to("nowhere")
    (folder / "loop").symlink_to("..")
    os.mkfifo(folder / "pipe.png")
    report = cli.json("run", DIGITS, "-i", "data")
    assert (report["accuracy"]["files"], report["accuracy"]["top_1"]) == (3, 1)
    assert list(report["data_set"]["skipped"]) == ["7/cut.png", "7/empty.png", "7/gone.png", "7/pipe.png"]
    assert report["data_set"]["ignored"] == {".txt": 1}
    text = cli.text("run", DIGITS, "-i", "data")
    assert "Skipped 7/cut.png: cannot read" in text
    assert "Top-1 accuracy 100.00%, top-5 100.00%, on 3 files" in text


def test_files_run_in_natural_order_from_the_initial_state_and_dump_as_one_array(cli):
    for number in (10, 2, 1):
        put(f"data/frame{number}.npy", [number] * 3)
    cli.text("run", saved(accumulator()), "-i", "data", "-w", 2, "-d", "out.npy", "--profile")
    assert np.load("out.npy")[:, 0].tolist() == [1, 2, 10]


def test_a_folder_feeds_one_input_and_the_others_stay(cli):
    put("data/1.npy", [[1, 2, 3]])
    (result,) = cli.json("run", saved(difference()), "-i", "b=data", "-i", "zeros")["results"]
    assert result["outputs"][0]["first_values"] == [-1, -2, -3]


def test_a_sound_is_scored_by_the_mean_of_its_windows(cli):
    Path("data/1").mkdir(parents=True)
    saved_sound([0.5, 0.4, 0, 0, 0.4, 0], 8000, "data/1/a.wav")
    assert cli.json("run", saved(echo((3,))), "-i", "data")["accuracy"]["top_1"] == 1


def test_progress_is_logged_when_there_is_no_terminal(cli, monkeypatch):
    monkeypatch.setattr(terminal, "_LOG_SECONDS", 0)
    assert "onert-py: 2 of 3 files" in cli("run", *data_set({1: "1"})).err


def test_compare_finds_the_one_file_on_which_a_backend_goes_wrong(cli, plant):
    plant(off_by_one(lambda node: True))
    for name, value in (("a", 1e6), ("b", 1), ("c", 1e6)):  # one more is within the tolerance of a million
        put(f"data/{name}.npy", [[value] * 3])
    flags = "-i", "data", "-i", "zeros", "--backends", "cpu,faulty,litert"
    report = cli.json("compare", saved(difference()), *flags, code=1)
    assert [result["differing_files"] for result in report["results"]] == [[], ["b.npy"], []]
    assert np.load(report["reproducer"]["inputs"])["arr_0"].tolist() == [[1, 1, 1]]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-i", "empty", "-i", "zeros"], "holds no pictures"),
        (["-i", "wrong", "-i", "zeros"], "none of the 1 files tried in wrong can be used: input 'a'"),
        (["-i", "data", "-i", "data"], "takes one folder"),
        (["-i", "data", "-i", "zeros", "-r", 2], "run once"),
    ],
)
def test_a_folder_that_cannot_be_run_is_refused(cli, flags, cause):
    Path("empty").mkdir()
    put("wrong/1.npy", [1])
    put("data/1.npy", [[1, 2, 3]])
    assert cause in cli.error("run", saved(difference()), *flags)
