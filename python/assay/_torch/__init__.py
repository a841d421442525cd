"""The kernels of the `torch` backend, by family. Importing any of them first checks PyTorch."""

import sys

from assay._errors import Misuse

try:
    import torch
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise Misuse(
        f"the torch backend needs PyTorch, which {sys.executable} lacks; install it there, or "
        "name another interpreter with --python"
    ) from None

if torch.__version__ < "2.5":
    raise Misuse(f"the torch backend needs PyTorch 2.5 or later, found {torch.__version__}")
