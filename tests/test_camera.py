"""Camera frames as a model's input. OpenCV is the oracle."""

import pickle
import random
from unittest.mock import patch

import cv2
import numpy as np
import pytest

from onert_py import Camera, ExecutionError, InputError, OptionError, Session
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.ops.frames import FITS, FORMATS
from tests.backends.cpu.machines import Setup, guarded_memory
from tests.backends.cpu.test_kernels import TARGET_NAMES
from tests.support.depth import IS_THOROUGH, how_many, sample
from tests.support.graphs import backends_of, ops_of
from tests.support.metadata import tensor, with_metadata
from tests.support.models import ModelBuilder, T
from tests.support.opencl import working_device
from tests.support.transforming import build, normal

TO_RGB = {"bgr": cv2.COLOR_BGR2RGB, "grey": cv2.COLOR_GRAY2RGB} | {
    name: getattr(cv2, f"COLOR_YUV2RGB_{name.upper()}") for name in ("nv12", "nv21", "i420", "yuyv", "uyvy")
}
SIZES = (64, 36), (10, 50), (2, 2), (38, 20), (302, 6)


def frame_of(format, size):
    return np.random.default_rng(size).integers(0, 256, Camera(format, size).shape, np.uint8)


def by_opencv(frame, format, fit, width, height, fill=114):
    rgb = cv2.cvtColor(frame, TO_RGB[format]) if format in TO_RGB else frame
    rows, columns = rgb.shape[:2]
    if fit == "crop":
        scale = min(columns / width, rows / height)
        across, down = (max(int(scale * side + 0.5001), 1) for side in (width, height))
        rgb = rgb[(rows - down) // 2 :, (columns - across) // 2 :][:down, :across]
    scale = min(width / columns, height / rows)
    across, down = (
        (max(int(scale * side + 0.5001), 1) for side in (columns, rows)) if fit == "letterbox" else (width, height)
    )
    image = np.full((height, width, 3), fill, np.uint8)
    image[(height - down) // 2 :, (width - across) // 2 :][:down, :across] = cv2.resize(rgb, (across, down))
    return image


def passing(shape, dtype="uint8"):
    """A model that returns its input."""
    return build(f"{dtype}[{shape}] x", "y = Identity(x)")


def tflite_passing(shape, dtype=np.float32, **quantization):
    model = ModelBuilder()
    x = model.input(shape, dtype, name="x", **quantization)
    return model.build(model.add("CONCATENATION", [x], T(shape, dtype, **quantization), "ConcatenationOptions"))


def assert_within_a_level(got, expected):
    assert got.shape == expected.shape
    assert np.abs(got.astype(int) - expected).max() <= 1


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("format", FORMATS)
def test_frames_of_any_size_are_within_a_level_of_opencv(format, fit):
    session = Session(passing("1,20,38,3"), "reference", camera=Camera(format, fit=fit))
    for size in SIZES:
        frame = frame_of(format, size)
        assert_within_a_level(session.run([frame])[0][0], by_opencv(frame, format, fit, 38, 20))


def random_case(seed):
    rng, format = random.Random(seed), list(FORMATS)[seed % len(FORMATS)]
    height, width, channels = rng.choice([2, 7, 33]), rng.choice([1, 2, 5, 16, 37, 70]), rng.choice([1, 3, 3])
    scaling = rng.choice([{}, {"mean": (9, 100, 200)[:channels], "std": (2, 4, 64)[:channels]}])
    model = passing(f"1,{height},{width},{channels}", "float" if scaling else "uint8")
    sizes = [(2 * rng.randint(1, 60), 2 * rng.randint(1, 60)) for _ in range(4)]
    sizes += [(1, 1), (7, 33)] if len(FORMATS[format][-1].group) == 3 or format == "grey" else []
    settings = {"fit": rng.choice(FITS), "order": rng.choice(["rgb", "bgr"]), "fill": rng.randrange(256)}
    size = rng.choice([None, None, sizes[0]])
    camera = Camera(format, size, color_space=rng.choice(["bt601", "bt709", "jpeg"]), **settings, **scaling)
    return model, camera, [[frame_of(format, each)] for each in ([size] if size else sizes)]


def assert_same_bits(session, model, camera, feeds):
    reference = Session(model, "reference", camera=camera)
    for feed in feeds:
        np.testing.assert_array_equal(session.run(feed)[0], reference.run(feed)[0], strict=True)


@pytest.mark.parametrize("seed", range(how_many(16, 240)))
def test_cpu_gives_the_bits_of_reference_with_no_python(seed):
    model, camera, feeds = random_case(seed)
    setup = Setup(TARGET_NAMES[seed // len(FORMATS) % len(TARGET_NAMES)], threads=1 + seed % 3)
    expected = [Session(model, "reference", camera=camera).run(feed)[0] for feed in feeds]
    with setup.installed(), guarded_memory(), patch.object(NativeLayer, "bind", side_effect=AssertionError):
        session = Session(model, "cpu", setup.threads, camera=camera, strict=True)
        for feed, image in zip(feeds, expected):
            np.testing.assert_array_equal(session.run(feed)[0], image, strict=True)


@pytest.mark.parametrize("seed", sample([str(seed) for seed in range(24)], 8))
def test_opencl_gives_the_bits_of_reference(seed):
    working_device()
    model, camera, feeds = random_case(int(seed))
    session = Session(model, "opencl", camera=camera, strict=True)
    assert set(backends_of(session)) == {"opencl"}
    assert_same_bits(session, model, camera, feeds)


def test_a_full_hd_frame_is_within_a_level_of_opencv():
    frame = frame_of("rgb", (1920, 1080))
    for side in (640, 224):
        (image,) = Session(passing(f"1,{side},{side},3"), camera=Camera(fit="letterbox")).run([frame])
        assert_within_a_level(image[0], by_opencv(frame, "rgb", "letterbox", side, side))


def test_a_grey_model_gets_the_luma():
    frame = frame_of("bgr", (40, 30))
    (image,) = Session(passing("1,30,40,1"), camera=Camera("bgr")).run([frame])
    assert_within_a_level(image[0, ..., 0], cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))


@pytest.mark.parametrize(
    ("color_space", "red", "green", "blue"),
    [
        ("bt601", (81, 90, 240), (145, 54, 34), (41, 240, 110)),
        ("bt709", (63, 102, 240), (173, 42, 26), (32, 240, 118)),
        ("jpeg", (76, 85, 255), (150, 44, 21), (29, 255, 107)),
    ],
)
def test_the_published_primaries_of_each_color_space(color_space, red, green, blue):
    frame = np.uint8([[(y, u, y, v) for y, u, v in (red, green, blue)]] * 2).reshape(2, 6, 2)
    (image,) = Session(passing("1,2,6,3"), camera=Camera("yuyv", color_space=color_space)).run([frame])
    assert_within_a_level(image[0, 0, ::2], 255 * np.eye(3, dtype=int))


FRAME = frame_of("rgb", (6, 4))
MEAN, STD = np.float32([120, 110, 100]), np.float32([50, 60, 70])


@pytest.mark.parametrize("backend", ["cpu", "reference", *["opencl"] * IS_THOROUGH])
@pytest.mark.parametrize(
    ("model", "settings", "expected"),
    [
        (passing("1,4,6,3", "float"), {}, np.float32(FRAME[None] / 255)),
        (passing("N,3,4,6", "float"), {"mean": MEAN, "std": STD}, ((FRAME - MEAN) / STD).transpose(2, 0, 1)[None]),
        (passing("3,4,6", "float"), {"order": "bgr", "std": 1}, np.float32(FRAME).transpose(2, 0, 1)[::-1]),
        (passing("1,3,H,W", "float16"), {"resize_to": (6, 4)}, np.float16(FRAME / 255).transpose(2, 0, 1)[None]),
        (passing("H,W,3", "int32"), {"resize_to": (6, 4)}, np.int32(FRAME)),
        (tflite_passing((1, 4, 6, 3), np.uint8, scale=0.1, zero_point=9), {}, FRAME[None]),
        (tflite_passing((1, 4, 6, 3), np.int8, scale=0.1), {}, np.int8(np.int16(FRAME[None]) - 128)),
        (tflite_passing((1, 4, 6, 3), np.int16, scale=1 / 510), {}, np.int16(FRAME[None]) * 2),
        (
            tflite_passing((1, 4, 6, 3), np.int8, scale=0.03125, zero_point=3),
            {"mean": MEAN, "std": 32},
            np.int8((FRAME[None] - MEAN + 3).clip(-128, 127)),
        ),
        (
            tflite_passing((1, 4, 6, 3), np.uint8, scale=0.5, zero_point=7),
            {"mean": 100, "std": 2},
            np.uint8((FRAME[None] - 93.0).clip(0)),
        ),
        (
            with_metadata(tflite_passing((1, 4, 6, 3)), [tensor(mean=[50], std=[200])], [tensor()], {}),
            {},
            np.float32((FRAME[None] - 50.0) / 200),
        ),
    ],
    ids=lambda value: f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray) else "",
)
def test_levels_are_scaled_and_laid_out_for_the_model(model, settings, expected, backend):
    if backend == "opencl":
        working_device()
    is_native = (backend, expected.dtype) != ("opencl", np.int16)
    session = Session(model, backend, camera=Camera(**settings), strict=is_native)
    assert [(x.name, x.shape, x.dtype, x.quantization) for x in session.inputs] == [("x", (-1, -1, 3), np.uint8, None)]
    np.testing.assert_allclose(session.run([FRAME])[0], expected, 2e-7, strict=True)


@pytest.mark.parametrize(
    ("start", "passes"),
    [
        ("t = Identity(x)", ["FitFrame+Dequantize+Mul"]),
        ("q = QuantizeLinear(x, s, z) t = DequantizeLinear(q, s, z)", ["FitFrame", "Lookup"]),
    ],
    ids=["float", "quantized"],
)
def test_a_convolution_is_few_passes_from_the_frame(start, passes):
    weights = (
        "w = DequantizeLinear(k, s, zero) c = Conv(t, w) r = QuantizeLinear(c, big, z) y = DequantizeLinear(r, big, z)"
    )
    constants = {
        "s": 1 / 200,
        "big": 0.02,
        "z": np.int8(-128),
        "zero": np.int8(0),
        "k": np.int8(normal(4, 3, 3, 3) * 30),
    }
    model, frame = build("float[1,3,16,24] x", f"{start} {weights}", **constants), frame_of("rgb", (24, 16))
    session = Session(model, "cpu", camera=Camera(), strict=True)
    assert ops_of(session)[: len(passes)] == passes and ops_of(session)[len(passes)].startswith("Conv2D")
    (expected,) = Session(model, "cpu").run([np.float32(frame / 255).transpose(2, 0, 1)[None]])
    np.testing.assert_allclose(session.run([frame])[0], expected, atol=0.021)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("size", [(400, 240), (150, 330)])
def test_a_box_in_the_image_maps_back_to_the_frame(size, fit):
    frame, box = (
        np.zeros(size[::-1], np.uint8),
        [size[0] // 2 - 40, size[1] // 2 - 10, size[0] // 2 + 20, size[1] // 2 + 30],
    )
    frame[box[1] : box[3], box[0] : box[2]] = 255
    session = Session(passing("1,200,300,1"), camera=Camera("grey", fit=fit))
    left, top, width, height = cv2.boundingRect(np.uint8(session.run([frame])[0][0] > 127))
    (camera,) = session.cameras
    np.testing.assert_allclose(camera.to_frame([[left, top, left + width, top + height]], frame), [box], atol=1)
    assert camera.to_frame([-999, 9999], frame).tolist() == [0, size[1]]
    assert camera.to_frame(np.empty((0, 4)), frame).shape == (0, 4)


def test_two_cameras_feed_two_inputs_beside_a_third():
    model = build("float[1] gain, float[1,3,4,6] left, float[1,3,4,6] right", "d = Sub(left, right) y = Mul(d, gain)")
    cameras = [Camera("rgb", (6, 4), std=1, input="left"), Camera("grey", std=1, input="right")]
    session = pickle.loads(pickle.dumps(Session(model, camera=cameras)))
    (result,) = session.run([[2], FRAME, np.full((9, 9), 5, np.uint8)])
    np.testing.assert_array_equal(result[0], 2 * (FRAME.transpose(2, 0, 1) - 5.0))
    assert [(each.input, each.resize_to) for each in session.cameras] == [("left", (6, 4)), ("right", (6, 4))]
    with pytest.raises(OptionError, match=r"2 of the inputs .* name the camera's input"):
        Session(model, camera=Camera())
    with pytest.raises(OptionError, match="'left' already takes"):
        Session(model, camera=cameras[:1] * 2)


def test_a_frame_with_padded_rows_is_read_as_its_view():
    buffer, session = frame_of("nv12", (64, 20)), Session(passing("1,8,8,3"), camera=Camera("nv12"))
    np.testing.assert_array_equal(session.run([buffer[:, :50]]), session.run([buffer[:, :50].copy()]))


def test_equal_cameras_are_written_alike():
    a, b = Camera("GRAY", np.array([4, 2]), mean=np.float32([1, 1, 1])), Camera("grey", (4, 2), mean=1)
    assert (a, repr(a), hash(a)) == (b, repr(b), hash(b))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"format": "yuv"}, "no format 'yuv'; choose from rgb"),
        ({"fit": "pad"}, "choose from stretch, crop, letterbox"),
        ({"size": "1920x1080"}, r"size takes \(width, height\)"),
        ({"size": (0, 4)}, "from 1 to 16384"),
        ({"format": "nv12", "size": (4, 3)}, "even width and height"),
        ({"mean": (1, 2)}, "one finite number, or three"),
        ({"mean": float("nan")}, "one finite number"),
        ({"std": (1, 0, 1)}, "cannot be 0"),
        ({"fill": 256}, "from 0 to 255"),
        ({"input": "image"}, r"the model's inputs are \['x'\]"),
        ({"resize_to": (8, 8)}, "has a size of its own"),
    ],
)
def test_a_bad_setting_is_named(settings, complaint):
    with pytest.raises(OptionError, match=complaint):
        Session(passing("1,4,6,3", "float"), camera=Camera(**settings))


@pytest.mark.parametrize(
    ("model", "camera", "complaint"),
    [
        (passing("1,4,6,3"), "nv12", "camera takes a Camera"),
        (passing("1,10"), Camera(), "not one picture"),
        (passing("2,4,6,3"), Camera(), "not one picture"),
        (passing("1,3,8,3"), Camera(), "channels first or last"),
        (passing("1,3,H,W"), Camera(), "give the camera a resize_to"),
        (passing("1,4,6,3"), Camera(std=2), "takes levels as they are"),
        (passing("1,4,6,1", "float"), Camera(mean=MEAN), "has one channel"),
        (passing("1,4,6,3", "bool"), Camera(), "it needs numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_cannot_take_frames_says_why(model, camera, complaint):
    with pytest.raises(OptionError, match=complaint):
        Session(model, camera=camera)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_bad_frame_is_refused_and_the_next_is_sound(backend):
    session, good = Session(passing("1,4,6,3"), backend, camera=Camera("nv12")), frame_of("nv12", (8, 8))
    before = session.run([good])
    for shape, complaint in [
        ((8, 8), r"has \[1620, 1920\]"),
        ((6, 7), "even"),
        ((0, 8), "1 to"),
        ((3, 20000), "16384"),
    ]:
        with pytest.raises(ExecutionError, match=complaint):
            session.run([np.zeros(shape, np.uint8)])
    for frame in (FRAME, np.float32(good)):
        with pytest.raises(InputError):
            session.run([frame])
    np.testing.assert_array_equal(session.run([good]), before)
    with pytest.raises(InputError, match="needs the frame"):
        session.cameras[0].to_frame([1, 1])
    with pytest.raises(InputError, match="pairs of x and y"):
        session.cameras[0].to_frame([1, 1, 1], good)
