"""Times a 1080p frame's way to a model's input, against OpenCV and NumPy: python -m scripts.camera_speed

The model is only the start of YOLO's: a 640x640 input, channels first, that is moved or quantized as for a convolution.
So our time is that of a whole run, with the copying of its input and output, and theirs is of the preparation alone.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import onnx

import onert_py
from onert_py.ir import Array

WIDTH, HEIGHT, SIDE = 1920, 1080, 640
CONVERSIONS = {"nv12": cv2.COLOR_YUV2RGB_NV12, "i420": cv2.COLOR_YUV2RGB_I420, "yuyv": cv2.COLOR_YUV2RGB_YUYV}
STARTS = {
    "float": "y = Transpose<perm = [0, 2, 3, 1]>(x)",
    "int8": "q = QuantizeLinear(x, s, z) y = Transpose<perm = [0, 2, 3, 1]>(q)",
}


def start_of_model(body: str) -> bytes:
    """It gives back one row, so that the run is not charged for copying what a real model would keep."""
    constants = "float s = {0.0039215689}, int8 z = {-128}, int64 middle = {320}"
    text = f"g (float[1, 3, {SIDE}, {SIDE}] x) => (row) <{constants}> {{ {body} row = Gather<axis = 1>(y, middle) }}"
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> {text}').SerializeToString()


def by_opencv(frame: Array, format: str) -> Array:
    colored = cv2.cvtColor(frame, CONVERSIONS[format]) if format in CONVERSIONS else frame
    height = HEIGHT * SIDE // WIDTH
    border = (SIDE - height) // 2
    resized = cv2.resize(colored, (SIDE, height))
    image = cv2.copyMakeBorder(resized, border, border, 0, 0, cv2.BORDER_CONSTANT, value=(114, 114, 114))
    planes = (image[..., ::-1] if format == "bgr" else image).transpose(2, 0, 1)[None]
    values = np.ascontiguousarray(planes, np.float32)
    values /= 255
    return values


def median_ms(functions: list[Callable[[], object]], rounds: int) -> list[float]:
    """They take turns, so that a busy moment costs each alike."""
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(rounds):
        for function, own in zip(functions, times):
            start = time.perf_counter()
            function()
            own.append(time.perf_counter() - start)
    return [1000 * statistics.median(own) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=200)
    args = parser.parse_args()
    cv2.setNumThreads(args.threads)
    print("| Frame | Input | onert_py, ms | OpenCV and NumPy, ms | Ratio |\n|---|---|--:|--:|--:|")
    for format in ("rgb", "bgr", *CONVERSIONS):
        camera = onert_py.Camera(format, (WIDTH, HEIGHT), fit="letterbox")
        frame = np.random.default_rng(0).integers(0, 256, camera.shape, np.uint8)
        for kind, body in STARTS.items():
            session = onert_py.Session(start_of_model(body), "cpu", args.threads, camera=camera, strict=True)
            ours, theirs = median_ms([partial(session.run, [frame]), partial(by_opencv, frame, format)], args.rounds)
            print(f"| {format} | {kind} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
