"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from voisin.compiled.cache import LoopCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls: cached on disk, and free to run on any thread."""
    compiled = njit(nogil=True, error_model="numpy")(function)
    compiled._cache = LoopCache(function)  # what `cache=True` does, with numba's own class
    return cast(Function, compiled)


def inlined(function: Function, **options: Any) -> Function:
    """Compile a step that only kernels call, so that its vectors stay in registers.

    It cannot allocate, and so does not count references, which would cost more than its work.
    """
    options |= {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, njit(error_model="numpy", _nrt=False, **options)(function))


def summing(function: Function) -> Function:
    """Like `inlined`, for a sum whose terms may be added in any order, and so several at once."""
    return inlined(function, fastmath={"reassoc", "contract"})


def on_arrays(step: Any) -> Callable[..., Any]:
    """A compiled step's own Python, so that NumPy can apply the same formula to arrays."""
    return step.py_func
