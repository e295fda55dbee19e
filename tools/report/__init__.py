"""What commands print and draw."""

from typing import Any

Report = dict[str, Any]
"""What a command found, in values that JSON can hold."""
