"""Flags that several subcommands share, and the parsers of their values."""

from __future__ import annotations

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from onert_py.ir import DYNAMIC
from onert_py.session import Session


def whole_number(lowest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().removeprefix("-").isdecimal() or int(text) < lowest:
            raise ArgumentTypeError(f"expected a whole number of at least {lowest}, not {text!r}")
        return int(text)

    return parse


def number(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return float(text)


def non_negative(text: str) -> float:
    if number(text) < 0:
        raise ArgumentTypeError(f"expected a number of at least 0, not {text!r}")
    return float(text)


def shape_list(text: str) -> dict[int, list[int]]:
    """onert_run's JSON, in which positions and shapes alternate."""
    return _pairs(text, lambda shape: isinstance(shape, list) and all(map(_is_count, shape)), "[0, [1, 2], 2, []]")


def dynamic_shape_list(text: str) -> dict[int, list[int]]:
    """An extent may be -1."""

    def is_shape(shape: object) -> bool:
        return isinstance(shape, list) and all(_is_count(extent) or extent == DYNAMIC for extent in shape)

    return _pairs(text, is_shape, "[0, [1, -1], 2, []]")


def size_range(text: str) -> range:
    """LOW:HIGH or LOW:HIGH:STEP, with HIGH included."""
    numbers = list(map(whole_number(1), text.split(":")))
    if len(numbers) not in (2, 3) or not numbers[0] <= numbers[1] < 2**31:
        raise ArgumentTypeError(f"expected LOW:HIGH or LOW:HIGH:STEP, such as 320:640:32, not {text!r}")
    return range(numbers[0], numbers[1] + 1, *numbers[2:])


def size_list(text: str) -> dict[int, int]:
    return _pairs(text, _is_count, "[0, 40, 2, 80]")


def _pairs(text: str, is_valid: Callable[[Any], bool], example: str) -> dict[int, Any]:
    import json

    with suppress(ValueError):
        items = json.loads(text)
        positions, values = (items[::2], items[1::2]) if isinstance(items, list) else ([None], [])
        if len(positions) == len(values) and all(map(_is_count, positions)) and all(map(is_valid, values)):
            return dict(zip(positions, values))
    raise ArgumentTypeError(f"expected a list such as '{example}', not {text!r}")


def _is_count(value: object) -> bool:
    return type(value) is int and value >= 0


def add_scaling_arguments(group: _ArgumentGroup) -> None:
    def numbers(text: str) -> list[float]:
        return [number(part) for part in text.split(",")]

    flag = group.add_argument
    flag("--mean", type=numbers, metavar="M[,M,M]", help="a pixel p becomes (p - M) / S (the model's, or 0)")
    flag("--std", type=numbers, metavar="S[,S,S]", help="(the model's, or 255)")


def add_backend_arguments(parser: ArgumentParser, backends_help: str = "") -> _ArgumentGroup:
    group = parser.add_argument_group("compiling")
    group.add_argument("--backends", metavar="LIST", help=backends_help or "by priority, such as opencl,cpu (cpu)")
    group.add_argument("--threads", type=whole_number(1), metavar="N", help="how many threads may compute")
    group.add_argument("--cpus", metavar="LIST", help="where they run, as in 0,4-7")
    group.add_argument("--no_spin", action="store_true", help="idle threads sleep at once")
    group.add_argument("--device", help="the OpenCL device: its number, or part of its name")
    return group


def add_session_arguments(
    parser: ArgumentParser, backends_help: str = "", shapes: Callable[[str], Any] = shape_list
) -> None:
    parser.add_argument("model", metavar="MODEL", help="an nnpackage (folder or zip) or a model file")
    group = add_backend_arguments(parser, backends_help)
    group.add_argument("--fp16", action="store_true", help="half precision, on cores and devices that have it")
    group.add_argument("--signature", metavar="NAME", help="the entry point")
    group.add_argument("--shape_prepare", type=shapes, metavar="JSON", help="input shapes, as in '[0, [4, 16, 16, 1]]'")
    group.add_argument("--allow-native", action="store_true", help="trust the machine code in a compiled package")


def backend_options(args: Namespace) -> dict[str, Any]:
    return {"threads": args.threads, "cpus": args.cpus, "spin": False if args.no_spin else None, "device": args.device}


def session_options(args: Namespace) -> dict[str, Any]:
    return {
        **backend_options(args),
        "fp16": args.fp16 or None,
        "signature": args.signature,
        "input_shapes": args.shape_prepare,
        "allow_native": args.allow_native,
    }


def backend_list(args: Namespace) -> str | None:
    return None if args.backends is None else args.backends.replace(",", ";")


def open_session(args: Namespace, **options: Any) -> Session:
    return Session(args.model, **{"backends": backend_list(args), **session_options(args), **options})
