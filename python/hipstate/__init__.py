"""HIP and CUDA cells for IPython and Jupyter, with or without a GPU: ``%load_ext hipstate``."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._defaults import set_defaults

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__all__ = ["load_ipython_extension", "set_defaults"]


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Register the magics. IPython calls this."""
    # The package does not depend on IPython, so that the command installs without it.
    from ._magics import register

    register(shell)
