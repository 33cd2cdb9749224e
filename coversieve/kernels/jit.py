"""The one way a function becomes a kernel."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from xxhash import xxh3_64_hexdigest

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, serial and without the GIL, so any thread may call it.

    Numba's own `parallel=True` aborts when two threads enter it; `pool` spreads the work instead.
    """
    function.__qualname__ += f"_{_borrowed_code(function.__module__)}"
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # In a read-only container there is nowhere to cache, and kernels compile at each start.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A step of a kernel, compiled into its caller so that vectors stay in registers."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function))


@cache
def _borrowed_code(module: str) -> str:
    """A hash of our modules that a module imports, for the name its kernels are cached under.

    Numba notices a change only in a kernel's own file, and would go on using old inlined code.
    """
    imported = {
        value.__name__ if isinstance(value, ModuleType) else str(getattr(value, "__module__", ""))
        for value in vars(sys.modules[module]).values()
    }
    ours = sorted(name for name in imported if name.startswith("coversieve.") and name != module)
    files = [Path(__file__).with_name("simd.py"), *(sys.modules[name].__file__ for name in ours)]
    return xxh3_64_hexdigest(b"".join(Path(str(file)).read_bytes() for file in files))[:8]
