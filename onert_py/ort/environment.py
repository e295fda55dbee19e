"""The functions that describe or tune the whole runtime."""

VERSION = "1.32.0"
"""The release whose API this mirrors. Libraries compare it with the oldest that they accept."""
CPU_PROVIDER = "CPUExecutionProvider"


def get_version_string() -> str:
    return VERSION


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def disable_telemetry_events() -> None:
    """There is no telemetry."""


def set_default_logger_severity(level: int) -> None:
    """There is no log."""


set_default_logger_verbosity = set_default_logger_severity
