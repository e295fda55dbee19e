"""Rounding whole numbers."""


def ceil_div(count: int, size: int) -> int:
    """How many parts of this size it takes to hold the count."""
    return (count + size - 1) // size


def round_up(count: int, multiple: int) -> int:
    return ceil_div(count, multiple) * multiple


def power_of_two_below(count: int) -> int:
    """The largest that is not above the count."""
    return 1 << (count.bit_length() - 1)


def power_of_two_above(count: int) -> int:
    """The smallest that is not below the count."""
    return 1 << (count - 1).bit_length()
