"""Packages that must not run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import onert_py
from onert_py.backends.bulk import loaded
from onert_py.backends.cpu import host
from tests.backends.bulk.packages import compiled, refusing, trusted
from tests.support.graphs import chain


@pytest.fixture
def package(tmp_path):
    with refusing([1]):
        return compiled(chain("NEG", "EXP"), tmp_path / "package")


@pytest.fixture
def no_code_loads(monkeypatch):
    monkeypatch.setattr(loaded, "Code", pytest.fail)


@pytest.mark.parametrize("options", [{}, {"allow_native": False}, {"allow_native": "no"}])
def test_machine_code_needs_the_callers_consent(package, options, no_code_loads):
    with pytest.raises(onert_py.ModelError, match=r"holds machine code.*allow_native=True or --allow-native"):
        onert_py.Session(package, **options)


def test_another_architecture(tmp_path, no_code_loads):
    with pytest.raises(onert_py.UnsupportedError, match=r"compiled for armv7, but this Python runs on .*--target"):
        trusted(compiled(chain("NEG"), tmp_path / "package", "armv7"))


def test_a_feature_that_the_cpu_lacks(package, monkeypatch, no_code_loads):
    lacking = min(host.host_target().features)
    monkeypatch.setattr(host, "features", lambda others=host.features() - {lacking}: others)  # noqa: B008
    with pytest.raises(onert_py.UnsupportedError, match=f"needs {lacking}, which this CPU lacks"):
        trusted(package)


def test_a_newer_format(package, no_code_loads):
    (package / "model.program").write_bytes(b"ONERTPRG\3" + bytes(99))
    with pytest.raises(onert_py.UnsupportedError, match=r"version 3 of the compiled format.*upgrade"):
        trusted(package)


@pytest.mark.parametrize("name", ["model.program", "source.tflite"])
@pytest.mark.parametrize("damage", ["flipped", "truncated", "empty", "missing"])
def test_a_damaged_file(package, name, damage, no_code_loads):
    content = bytearray((package / name).read_bytes())
    content[len(content) // 2] ^= damage == "flipped"
    (package / name).unlink()
    if damage != "missing":
        (package / name).write_bytes(content[: {"truncated": -8, "empty": 0}.get(damage)])
    with pytest.raises(onert_py.ModelError, match=f"no file '{name}'" if damage == "missing" else f"{name} .* damaged"):
        trusted(package)


def test_damage_anywhere_in_a_program(package, no_code_loads):
    sound, rng = (package / "model.program").read_bytes(), np.random.default_rng(0)
    for position in [*range(64), *rng.integers(len(sound), size=100)]:
        content = bytearray(sound)
        content[position] ^= 1 << rng.integers(8)
        (package / "model.program").write_bytes(content)
        with pytest.raises(onert_py.ModelError, match=r"damaged|upgrade"):
            trusted(package)


@pytest.mark.skipif(host.architecture() != "x86_64", reason="the package holds x86-64 code")
def test_a_description_of_version_1_may_be_laid_out_again_but_not_changed(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version_1.zip"), tmp_path)
    (path,) = tmp_path.rglob("model.json")
    description = json.loads(path.read_text())
    path.write_text(json.dumps(description, indent=2), "utf-8-sig", newline="\r\n")
    assert trusted(path.parent).run([np.full(4096, 3.0)])[0][0] == 2
    description["sizes"]["scratch"] //= 2
    path.write_text(json.dumps(description))
    with pytest.raises(onert_py.ModelError, match="checksum"):
        trusted(path.parent)


def test_other_shapes_and_signatures(package):
    with pytest.raises(onert_py.InputError, match="got the shape"):
        trusted(package).run([[[0] * 3]])
    with pytest.raises(onert_py.ModelError, match=r"compiled for the shape \[2, 3\], not \[4, 3\].*--shape_prepare"):
        trusted(package, input_shapes=[(4, 3)])
    with pytest.raises(onert_py.OptionError, match="not compiled for 'other'"):
        trusted(package, signature="other")
