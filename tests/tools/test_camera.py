"""The camera's flags, and packages that take frames."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from onert_py import Camera, OptionError, Session
from tests.backends.bulk.packages import refusing
from tests.support.samples import DIGITS, saved
from tests.test_camera import TO_RGB, frame_of, passing

SEVEN = DIGITS / "seven.png"


@pytest.mark.parametrize("format", ["rgb", *TO_RGB])
def test_a_picture_arrives_as_the_camera_would_deliver_it(cli, format):
    rows, columns = np.indices((20, 30))
    rgb = np.uint8(np.dstack([40 + 2 * rows, 200 - 2 * columns, 90 + rows + columns]))
    Image.fromarray(rgb).save("photo.png")
    model = saved(passing("1,20,30,3"), "model.onnx")
    cli.text("run", model, "--camera", format, "-i", "photo.png", "--dump_input:raw", "frame", "-d", "image.npy")
    frame = np.fromfile("frame.0", np.uint8).reshape(Camera(format, (30, 20)).shape)
    expected = np.dstack([cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)] * 3) if format == "grey" else rgb
    np.testing.assert_allclose(cv2.cvtColor(frame, TO_RGB[format]) if format in TO_RGB else frame, expected, atol=3)
    np.testing.assert_allclose(np.load("image.npy")[0], expected, atol=3)


def test_each_frame_of_a_raw_file_is_run_with_the_flags_as_settings(cli):
    frames, model = frame_of("rgb", (12, 16)).reshape(4, 12, 12), saved(passing("1,3,H,W", "float"), "model.onnx")
    frames.tofile("video.YUV")
    flags = "--camera x=I420 --frame_size 12X8 --fit letterbox --fill 7 --resize_to 6x6 --channel_order bgr"
    cli.text(
        "run", model, *flags.split(), "--color_space", "bt709", "--mean", "1,2,3", "-i", "video.YUV", "-d", "y.npy"
    )
    settings = {"fit": "letterbox", "fill": 7, "order": "bgr", "color_space": "bt709", "mean": (1, 2, 3)}
    session = Session(model, "reference", camera=Camera("i420", resize_to=(6, 6), **settings))
    np.testing.assert_allclose(np.load("y.npy"), [session.run([frame])[0] for frame in frames], 1e-6)


def test_a_package_takes_frames_and_remembers_its_camera(cli):
    cli.text("compile", DIGITS, "--camera", "nv12", "--frame_size", "64x48", "--threads", "1", "-o", "package")
    package, camera = Session("package", allow_native=True), Camera("nv12", (64, 48))
    session, frame = Session(DIGITS, "cpu", 1, camera=camera), frame_of("nv12", (64, 48))
    assert [x.op for x in package.placement()] == ["Bulk"]
    assert (package.inputs, package.cameras) == (session.inputs, session.cameras)
    np.testing.assert_allclose(package.run([frame]), session.run([frame]), atol=1e-6)
    assert "seven" in cli.text("run", "package", "--allow-native", "-i", SEVEN, "--top", "1")
    assert "leave out --mean" in cli.error("run", "package", "--allow-native", "-i", SEVEN, "--mean", "3")
    with pytest.raises(OptionError, match="already takes"):
        Session("package", allow_native=True, camera=Camera())


def test_a_package_cannot_lose_its_camera_to_an_operator_without_code(cli):
    with refusing([0]):
        error = cli.error(
            "compile", DIGITS / "digits.tflite", "--camera", "rgb", "--frame_size", "8x8", "-o", "package"
        )
    assert "its own inputs" in error and not Path("package").exists()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("run --fit crop", "add --camera"),
        ("run --camera yuv", "choose from rgb"),
        ("run --camera nv12 -i short.nv12", "add --frame_size"),
        ("run --camera nv12 --frame_size 4x4 -i short.nv12", "has 23 bytes, but a nv12 frame of 4x4 has 24"),
        ("run --camera nv12 --frame_size 4x4 -i missing.nv12", "missing.nv12"),
        ("run --camera nv12 --frame_size 1080p", "as in 1920x1080"),
        ("compile --std 2 -o package", "add --camera"),
    ],
)
def test_a_mistake_is_named(cli, flags, complaint):
    Path("short.nv12").write_bytes(bytes(23))
    command, *rest = flags.split()
    assert complaint in cli.error(command, DIGITS, *rest)
