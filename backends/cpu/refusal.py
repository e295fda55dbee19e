"""How a layer says that it has no native code."""


class NotNative(Exception):
    """Why there is no native code for a node, or for the shapes that it was given."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NotNative(reason)
