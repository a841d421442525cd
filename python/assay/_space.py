"""The space that a new op's cases are generated from. See docs/cases.md."""

import ctypes
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from assay import _abi
from assay._errors import Misuse


@dataclass(frozen=True)
class Size:
    """A number that varies from case to case: a part of the op's `shape`, or one for options."""

    name: str
    usual: Sequence[int]  #: Values of real models, the plainest first.
    _: KW_ONLY
    least: int = 1
    most: int = 1024  #: The largest value that is combined with all else.
    longest: int = 0  #: The largest while the other sizes are small. Zero is for no limit.
    multiple_of: int = 1
    times: str = ""  #: An earlier size that it is multiplied by.
    like: str = ""  #: An earlier size that it often equals.
    when_long: str = ""  #: A recipe that shows a lost term, if this is the length of a sum.
    batch: bool = False  #: Its rows do not depend on each other.

    def send(self, call: _abi.OpCall) -> None:
        size = _abi.sized(
            _abi.Size,
            name=self.name.encode(),
            usual=_abi.Shape.of(self.usual),
            least=self.least,
            most=self.most,
            longest=self.longest,
            step=self.multiple_of,
            times=self.times.encode(),
            like=self.like.encode(),
            long_recipe=self.when_long.encode(),
            batch=self.batch,
        )
        call.add_size(call.host, size)


class Options:
    """Each case has one of these: attributes and operands as in --shape, with sizes in braces."""

    _kind = _abi.OPTIONS

    def __init__(self, *texts: str) -> None:
        if not all(isinstance(text, str) for text in texts):
            raise Misuse(f"expected {type(self).__name__} to get strings, found {texts!r}")
        self.texts = texts

    def send(self, call: _abi.OpCall) -> None:
        encoded = _abi.array(ctypes.c_char_p, [text.encode() for text in self.texts])
        call.add_choice(call.host, self._kind, encoded, len(self.texts))


class Recipes(Options):
    """Each case has one of these, or plain values."""

    _kind = _abi.RECIPES


class Modes(Options):
    """Sizes and options at which kernels take a path of their own, such as "R=3|5,strides=2x2"."""

    _kind = _abi.MODES
