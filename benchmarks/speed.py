"""`make bench`. Name parts to run only those, as in `make bench ARGS="peers simplex"`."""

import importlib
import sys

from threadpoolctl import threadpool_info

import voisin
from voisin.support.threads import N_THREADS

PARTS = ("peers", "serving", "crowding", "features", "streams", "scaling", "growth")


def main(words: list[str]) -> None:
    parts = [importlib.import_module(f"benchmarks.{p}") for p in PARTS if p in words or not words]
    if not parts:
        sys.exit(f"Name at least one of {PARTS}.")
    # An old BLAS can take a slow kernel on a new processor; OPENBLAS_CORETYPE then names a better.
    kernels = {
        f"{i['version']} on {i['architecture']}" for i in threadpool_info() if "architecture" in i
    }
    print(f"{N_THREADS} cores. OpenBLAS: {', '.join(sorted(kernels))}.")
    voisin.warm_up()
    for part in parts:
        part.main([word for word in words if word not in PARTS])


if __name__ == "__main__":
    main(sys.argv[1:])
