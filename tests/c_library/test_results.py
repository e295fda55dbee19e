"""What a C program gets from packages."""

import subprocess

import numpy as np
import pytest

from tests.backends.bulk.packages import compiled, compiled_case, program_of
from tests.c_library.board import python_results
from tests.c_library.building import (
    COUNTING,
    HERE,
    SOURCES,
    assert_agrees_with_python,
    compiled_by_command,
    drive,
    onert_folder,
)
from tests.c_library.fuzzing import campaign
from tests.c_library.models import MODELS, float_network
from tests.support import depth
from tests.support.cases import assert_same, case_names, make_case, random_values
from tests.support.samples import DIGITS


@pytest.fixture(scope="module")
def driver(build):
    return [build.driver(*COUNTING)]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", MODELS)
def test_it_gives_the_bytes_of_python_and_allocates_nothing_for_sizes_seen_before(name, threads, driver, sample):
    package, runs = sample(name)
    runs = runs * 2  # so that one is asynchronous
    allocations = assert_agrees_with_python(driver, package, runs * 2, threads)
    assert allocations[len(runs) :] == ["0"] * len(runs)


def test_allocations_are_counted(driver, sample):
    assert assert_agrees_with_python(driver, *sample("branches"))[0] != "0"


def test_sessions_on_several_threads_are_independent(driver, sample):
    for name in ("digits", "state"):
        package, runs = sample(name)
        assert_agrees_with_python(driver, package, runs * 20, threads=2, sessions=4)


@pytest.mark.parametrize(
    ("flags", "shapes"),
    [(["nv12", "--frame_size", "64x48"], [(72, 64)]), (["yuyv", "--fit", "letterbox"], [(30, 40, 2), (301, 90, 2)])],
)
def test_a_package_takes_the_frames_of_a_camera(flags, shapes, driver, tmp_path):
    package = compiled_by_command(DIGITS, tmp_path / "package", "--camera", *flags)
    runs = [[random_values(np.random.default_rng(0), shape, np.uint8)] for shape in shapes]
    assert_agrees_with_python(driver, package, runs, threads=2)


@pytest.mark.parametrize("name", depth.sample(case_names()[::8], 25))
def test_a_case(name, driver, tmp_path):
    case = make_case(name)
    package, runs = compiled_case(case, tmp_path / "package"), [case.inputs] * case.runs
    if "source" in program_of(package).description:
        pytest.skip("its package needs Python")
    if any(x.ndim > 6 for x in (*case.inputs, *python_results(package, runs, 1)[0])):
        pytest.skip("onert's API stops at a rank of 6")
    assert_agrees_with_python(driver, package, runs)


def test_one_program_gets_the_same_from_onert_and_from_us(build, tmp_path):
    """It is linked once, and finds either library by its path."""
    theirs, ours = onert_folder(), build.linked("libonert.so", "-shared").parent
    assert _exported(theirs) <= _exported(ours)
    link = ["cc", f"-I{SOURCES}", HERE / "driver.c", f"-L{theirs}", f"-Wl,-rpath-link,{theirs}/nnfw", "-lonert"]
    subprocess.run([*link, "-lpthread", "-o", tmp_path / "driver"], check=True)
    case = float_network()
    (tmp_path / "model.tflite").write_bytes(case.model)
    package, runs = compiled(case.model, tmp_path / "package"), [case.inputs] * 2
    like = python_results(package, runs, 1)
    results = [
        drive(["env", f"LD_LIBRARY_PATH={library}", tmp_path / "driver"], model, runs, like)[0]
        for library, model in ((ours, package), (theirs, tmp_path / "model.tflite"))
    ]
    for got, expected in zip(*results):
        assert_same(got, expected)


def _exported(folder):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", folder / "libonert.so"], text=True)
    return {word for word in listing.split() if word.startswith("nnfw_")}


def test_damaged_descriptions_crash_nothing(build, sample):
    totals = campaign(build, [sample(name)[0] for name in MODELS], range(1000))
    assert set(totals) == {"refused at load", "refused at prepare", "refused at run", "ran"}
