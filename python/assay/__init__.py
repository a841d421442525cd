"""`assay.check` (docs/check.md), and kernels and ops for `assay --plugin` (docs/python.md)."""

import typing as _typing

from assay._buffer import Buffer as Buffer
from assay._check.results import CheckFailed as CheckFailed
from assay._check.results import Results as Results
from assay._check.results import Unchecked as Unchecked
from assay._check.results import UncheckedWarning as UncheckedWarning
from assay._errors import Unavailable as Unavailable
from assay._errors import Unsupported as Unsupported
from assay._kernel import Context as Context
from assay._kernel import Traits as Traits
from assay._kernel import kernel as kernel
from assay._op import Answer as Answer
from assay._op import Case as Case
from assay._op import Input as Input
from assay._op import InputMaker as InputMaker
from assay._op import Op as Op
from assay._op import Output as Output
from assay._op import Shape as Shape
from assay._op import op as op
from assay._space import Modes as Modes
from assay._space import Options as Options
from assay._space import Recipes as Recipes
from assay._space import Size as Size
from assay.ops import *  # noqa: F403

# Type checkers cannot follow a computed list or a late import. Without the list, they export the
# imports of this file.
if _typing.TYPE_CHECKING:
    from assay._check.front import check as check
    from assay._check.front import register_check as register_check
else:
    _LATE = ["check", "register_check"]
    __all__ = [name for name in dir() if not name.startswith("_") and name != "ops"] + _LATE

    def __getattr__(name):
        """Every worker and every pytest imports this package, and `check` takes longest to load."""
        if name not in _LATE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from assay._check import front

        return getattr(front, name)
