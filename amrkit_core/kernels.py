"""How the project compiles its kernels. They are serial, and release the GIL for `threads`."""

from collections.abc import Callable
from typing import Any

import numba

# Full fastmath would also assume that NaN never occurs, and so defeat the input checks.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile `function` on first use, cached on disk wherever a cache can be written.

    numba notices edits only to the kernel's own file, so keep its callees beside it.
    """
    if function is None:
        return lambda function: kernel(function, **options)
    try:
        return numba.njit(function, cache=True, **OPTIONS | options)
    except RuntimeError:  # a read-only install with no home directory
        return numba.njit(function, **OPTIONS | options)
