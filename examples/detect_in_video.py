"""Prints what a YOLO detector finds in raw video: python examples/detect_in_video.py MODEL FRAMES --size 1920x1080

FRAMES is a file of frames without headers, or - for standard input, where a camera can deliver them:

    ffmpeg -f v4l2 -video_size 1920x1080 -i /dev/video0 -f rawvideo -pix_fmt nv12 - | python ...

The model is an export of YOLOv8 or YOLO11, float or quantized, with the output [1, 4 + classes, candidates].
"""

import argparse
import ast
import sys

import numpy as np

import onert_py

MOST_OVERLAP, MOST_OBJECTS = 0.45, 300


def frames(file, shape):
    """One array, filled again for each frame."""
    frame = np.empty(shape, np.uint8)
    while count := file.readinto(frame):
        if count < frame.size:
            sys.exit(f"the last frame has {count} of its {frame.size} bytes; check --format and --size")
        yield frame


def objects(prediction, threshold):
    """The class, score and box of each, best first. Of boxes of one class that overlap, the best stays."""
    scores = prediction[4:].max(axis=0)
    likely = np.flatnonzero(scores >= threshold)
    likely = likely[np.argsort(-scores[likely], kind="stable")]
    scores, classes = scores[likely], prediction[4:, likely].argmax(axis=0)
    centers, sizes = prediction[:2, likely].T, prediction[2:4, likely].T
    starts, ends, areas = centers - sizes / 2, centers + sizes / 2, sizes.prod(axis=1)
    left = np.arange(len(likely))
    for _ in range(MOST_OBJECTS):
        if not len(left):
            break
        best, left = left[0], left[1:]
        yield classes[best], scores[best], np.concatenate([starts[best], ends[best]])
        shared = (np.minimum(ends[best], ends[left]) - np.maximum(starts[best], starts[left])).clip(0).prod(axis=1)
        is_apart = shared <= MOST_OVERLAP * (areas[best] + areas[left] - shared)
        left = left[is_apart | (classes[left] != classes[best])]


def size(text):
    width, height = map(int, text.lower().split("x"))
    return width, height


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("frames")
    parser.add_argument("--size", type=size, required=True, metavar="WxH")
    parser.add_argument("--format", default="nv12", help="rgb, bgr, grey, nv12, nv21, i420, yuyv or uyvy (nv12)")
    parser.add_argument("--resize_to", type=size, metavar="WxH", help="for a model that takes any size")
    parser.add_argument("--normalized", action="store_true", help="its boxes run from 0 to 1, as in tflite exports")
    parser.add_argument("--threshold", type=float, default=0.25)
    parser.add_argument("--backends")
    args = parser.parse_args()

    try:
        camera = onert_py.Camera(args.format, args.size, fit="letterbox", std=255, resize_to=args.resize_to)
        session = onert_py.Session(args.model, args.backends, camera=camera, float_io=True)
        file = sys.stdin.buffer if args.frames == "-" else open(args.frames, "rb")  # noqa: SIM115
    except (onert_py.OnertError, OSError) as error:
        parser.error(str(error))
    (camera,) = session.cameras
    names = ast.literal_eval(session.metadata.properties.get("names", "{}"))
    with file:
        for number, frame in enumerate(frames(file, camera.shape)):
            prediction = session.run([frame])[0]
            if prediction.ndim != 3 or not 4 < prediction.shape[1] <= prediction.shape[2]:
                parser.error(f"the output must be [1, 4 + classes, candidates], not {list(prediction.shape)}")
            for kind, score, box in objects(prediction[0], args.threshold):
                corners = camera.to_frame(box * np.tile(camera.resize_to, 2) if args.normalized else box)
                label = "".join(filter(str.isprintable, str(names.get(kind, f"class {kind}"))))
                print(f"frame {number}: {label} {score:.2f} at {corners.round().astype(int).tolist()}", flush=True)


if __name__ == "__main__":
    main()
