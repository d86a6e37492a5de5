"""Compiling an entry with every index checked, in all that it calls, built-in kernels included.

Numba keeps a function's code by the flags of its caller. So flags of another kind, handed from
caller to callee, give the checked code a life of its own beside the unchecked.
"""

from typing import Any

from numba.core import compiler
from numba.core.targetconfig import ConfigStack, Option


class _CheckedFlags(compiler.Flags):  # type: ignore[misc]
    checks_all_bounds = Option(type=bool, default=True, doc="Callees check their indices too")


def is_checking() -> bool:
    """Whether the function that is being compiled serves a checked entry."""
    return isinstance(ConfigStack.top_or_none(), _CheckedFlags)


class BoundsCompiler(compiler.Compiler):  # type: ignore[misc]
    """The base of all our compilers. It checks a function's indices if its caller asks for that."""

    always_checks = False

    def __init__(
        self, typing: Any, target: Any, library: Any, args: Any, result: Any, flags: Any, local: Any
    ) -> None:
        # A function in a state's field is compiled just once, for both kinds of entry.
        in_a_field = flags.boundscheck and not flags.no_cpython_wrapper
        if self.always_checks or in_a_field or is_checking():
            flags = _CheckedFlags(flags)
            flags.boundscheck = True
        super().__init__(typing, target, library, args, result, flags, local)


def with_wrapping_integers(text: str) -> str:
    """LLVM code in which integers may overflow. LLVM drops a check that only overflow can fail."""
    return text.replace(" nsw ", " ")
