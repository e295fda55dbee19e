"""Which machine a report comes from."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path

import onert_py
from onert_py.tools.report import Report


def machine() -> Report:
    # Arm kernels name no model; they give each core's part number.
    names = re.findall(r"^(?:model name|CPU part)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return {
        "onert_py": onert_py.__version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "cpu": ", ".join(dict.fromkeys(names)),
        "cores": len(os.sched_getaffinity(0)),
    }


def machine_text(report: Report) -> str:
    return "onert_py {onert_py}, Python {python}, {platform}, {cores} cores of {cpu}".format_map(report)
