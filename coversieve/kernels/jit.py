"""The one way a function becomes a kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, serial and without the GIL, so any thread may call it.

    Numba's own `parallel=True` aborts when two threads enter it; `pool` spreads the work instead.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # In a read-only container there is nowhere to cache, and kernels compile at each start.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A step of a kernel, compiled into its caller so that vectors stay in registers."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function))
