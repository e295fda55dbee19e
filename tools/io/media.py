"""Pictures and sound as a model's input."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from onert_py.errors import InputError
from onert_py.interface import TensorInfo
from onert_py.ir import DYNAMIC, Array, Element
from onert_py.metadata import TensorMetadata
from onert_py.tools.io.files import reading

if TYPE_CHECKING:
    from PIL.Image import Image

Numbers = Sequence[float] | None
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def read_image(path: Path, info: TensorInfo, about: TensorMetadata, mean: Numbers, std: Numbers) -> Array:
    from PIL import Image, ImageOps

    (height, width, channels), channels_first = _image_layout(info)
    with reading(path, "a picture, .npy, .npz or .wav"), Image.open(path) as stored:
        image = _in_mode(ImageOps.exif_transpose(stored), _MODES[channels])
    size = image.width if width == DYNAMIC else width, image.height if height == DYNAMIC else height
    pixels = np.atleast_3d(np.asarray(image.resize(size, Image.Resampling.BILINEAR)))
    values = _scaled_pixels(pixels, info, about, mean, std)
    assert info.shape is not None
    if channels_first:
        values = values.transpose(2, 0, 1)
    if len(info.shape) == 4:
        return values[None]
    return values[0] if len(info.shape) == 2 else values


def _image_layout(info: TensorInfo) -> tuple[tuple[int, ...], bool]:
    """Height, width and channels, and whether the model has the channels first."""
    match info.shape:
        case (1 | -1, height, width, 1 | 3 | 4 as channels) | (height, width, 1 | 3 | 4 as channels):
            return (height, width, channels), False
        case (1 | -1, 1 | 3 | 4 as channels, height, width) | (1 | 3 | 4 as channels, height, width):
            return (height, width, channels), True
        case (-1, height, width) | (height, width) if height != 1:
            return (height, width, 1), True
    raise InputError(f"input {info} does not have the shape of one picture; give it a .npy file")


def _in_mode(image: Image, mode: str) -> Image:
    import PIL.Image

    if image.mode.startswith("I;16"):  # convert() would clip these at 255
        image = PIL.Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGBA")
    if mode != "RGBA":
        image = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image)
    return image.convert(mode)


def _scaled_pixels(pixels: Array, info: TensorInfo, about: TensorMetadata, mean: Numbers, std: Numbers) -> Array:
    """A uint8 input takes pixels as they are even if it has a mean, which then only restates its quantization."""
    is_default = mean is None and std is None
    if info.dtype == np.int8 and is_default and not (about.std and info.quantization):
        return (pixels.astype(np.int16) - 128).astype(np.int8)
    if info.dtype.kind != "f" and (info.dtype == np.uint8 or not info.quantization) and is_default:
        return pixels.astype(info.dtype)
    if info.dtype.kind != "f" and not info.quantization:
        raise InputError(f"input {info} takes pixels as they are; leave out --mean and --std")
    if is_default and not about.std:
        warnings.warn(
            "the model does not say how to scale pixels; they go from 0 to 1 unless --mean and --std are given",
            stacklevel=1,
        )
    mean, std = mean or about.mean or [0], std or about.std or [255]
    if {len(mean), len(std)} - {1, pixels.shape[-1]} or 0 in std or not np.isfinite([*mean, *std]).all():
        rule = f"--mean and --std each take one number or {pixels.shape[-1]}, and --std cannot be 0"
        raise InputError(f"cannot scale pixels by the mean {list(mean)} and deviation {list(std)}: {rule}")
    return _stored((pixels - np.array(mean, np.float32)) / np.array(std, np.float32), info)


def read_sound(path: Path, info: TensorInfo, about: TensorMetadata, sample_rate: int | None) -> list[Array]:
    """The clip in consecutive windows that fit the input, the last filled up with silence."""
    shape = info.shape or ()
    if DYNAMIC in shape[:1] and math.prod(shape[1:]) != 1:
        shape = (1, *shape[1:])
    if sum(extent != 1 for extent in shape) != 1 or 0 in shape:
        raise InputError(f"input {info} does not have the shape of a waveform; give its features as a .npy file")
    samples = _mono_samples(path, about.sample_rate, sample_rate)
    window = len(samples) if DYNAMIC in shape else math.prod(shape)
    samples = np.pad(samples, (0, -len(samples) % window))
    if info.dtype.kind in "iu" and not info.quantization:
        low, high = Element(info.dtype).limits
        samples = np.clip(np.rint((samples + 1) * ((high - low + 1) / 2) + low), low, high)
    return [part.reshape(shape) for part in _stored(samples, info).reshape(-1, window)]


def _mono_samples(path: Path, expected_rate: int | None, sample_rate: int | None) -> Array:
    """From -1 to 1."""
    import wave

    with reading(path, "a WAV file of plain integer samples, such as 16-bit PCM"), wave.open(str(path)) as clip:
        width, rate = clip.getsampwidth(), clip.getframerate()
        stored = np.frombuffer(clip.readframes(clip.getnframes()), np.uint8).reshape(-1, clip.getnchannels(), width)
        if not stored.size:
            raise ValueError("it holds no sound")
        widened = np.pad(stored ^ np.uint8(128 * (width == 1)), ((0, 0), (0, 0), (4 - width, 0)))  # 8 bits are unsigned
        samples = widened.view("<i4").mean(axis=(1, 2)) / 2**31
        count = max(round(len(samples) * (sample_rate or rate) / rate), 1)
    if sample_rate is None and expected_rate is None:
        warnings.warn(
            f"the model does not say its sample rate; the sound stays at {rate} Hz unless --sample_rate is given",
            stacklevel=1,
        )
    elif sample_rate is None and rate != expected_rate:
        cure = f"add --sample_rate {expected_rate} to resample it"
        raise InputError(f"{path} is {rate} Hz, but the model expects {expected_rate} Hz; {cure}")
    if count == len(samples):
        return samples
    return np.fft.irfft(np.fft.rfft(samples), count) * (count / len(samples))


def _stored(real: Array, info: TensorInfo) -> Array:
    if info.quantization and not info.quantization.per_tensor:
        raise InputError(f"input {info} has a scale for each channel; give it a .npy file")
    return info.quantize(real) if info.quantization else real.astype(info.dtype)
