"""Between float32 and the bits of float16, by instructions or in integer arithmetic."""

from __future__ import annotations

from onert_py.backends.cpu.codegen.values import F16, F32, I16, I32, Value

_REBIAS = (127 - 15) << 23
_INFINITY, _QUIET_NAN, _LEAST_NORMAL = 0x7C00, 0x7E00, 0x0400


def from_half(bits: Value) -> Value:
    if bits.f.target.converts_halves:
        return bits.bits_as(F16).to(F32)
    wide = bits.to(I32)
    magnitude = wide & 0x7FFF
    normal = (magnitude << 13) + (magnitude >= _INFINITY).select(wide.like(2 * _REBIAS), _REBIAS)
    subnormal = (magnitude.to(F32) * 2.0**-24).bits_as(I32)
    return ((magnitude < _LEAST_NORMAL).select(subnormal, normal) | wide & -(2**31)).bits_as(F32)


def to_half(x: Value) -> Value:
    """Ties go to even."""
    if x.f.target.architecture == "aarch64":
        return x.to(F16).bits_as(I16)
    bits = x.bits_as(I32)
    magnitude = bits & 0x7FFFFFFF
    normal = (magnitude - _REBIAS + 0xFFF + (magnitude >> 13 & 1)) >> 13
    subnormal = (abs(x) + 0.5).bits_as(I32) - 0x3F000000  # at 0.5, a float32's steps are those of the subnormals
    finite = (abs(x) < 2.0**-14).select(subnormal, normal.minimum(_INFINITY))
    return (x.equals(x).select(finite, _QUIET_NAN) | bits >> 16 & 0x8000).to(I16)
