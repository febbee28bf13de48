"""Optional dependencies."""

import sys
from importlib import import_module
from types import ModuleType

from tokbench.errors import TokbenchError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise TokbenchError(
            f'This needs the "{extra}" extra ({error}). '
            f'In the folder of tokbench\'s source, run: {sys.executable} -m pip install ".[{extra}]"'
        ) from error
