"""The library against the fastest peer for each job, on standard normal rows."""

import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import faiss
import numpy as np
import polars as pl
import quadprog
from benchmarks.tables import rows
from benchmarks.timing import Work, print_table, race
from pykdtree.kdtree import KDTree
from scipy.optimize import nnls
from scipy.spatial import cKDTree
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor, RadiusNeighborsRegressor
from statsmodels.nonparametric.kernel_regression import KernelReg
from threadpoolctl import threadpool_limits

import naive
import voisin
from voisin.support.arrays import Floats
from voisin.support.threads import N_THREADS

Rows = Iterator[list[str]]
close = partial(np.allclose, rtol=0, atol=1e-8)


def _tree_peers(X: Floats, y: Floats, queries: Floats) -> dict[str, Work]:
    peers: dict[str, Work] = {}
    for leaf in (16, 32):
        one, other = KDTree(X, leaf), cKDTree(X, leaf)
        peers[f"pykdtree, leaves of {leaf}"] = lambda t=one: y[t.query(queries, 10)[1]].mean(1)
        peers[f"cKDTree, leaves of {leaf}"] = lambda t=other: y[
            t.query(queries, 10, workers=-1)[1]
        ].mean(1)
    return peers


def _flat_peers(X: Floats, y: Floats, queries: Floats) -> dict[str, Work]:
    index, narrow = faiss.IndexFlatL2(X.shape[1]), queries.astype(np.float32)
    index.add(X.astype(np.float32))
    brute = KNeighborsRegressor(10, algorithm="brute", n_jobs=-1).fit(X, y)
    return {
        "FAISS flat, float32": lambda: y[index.search(narrow, 10)[1]].mean(1),
        "scikit-learn": lambda: brute.predict(queries),
    }


def neighbors() -> Rows:
    for n, d, n_queries, target in [
        (1_000_000, 3, 200_000, 3),
        (100_000, 8, 20_000, 2),
        (100_000, 16, 5000, 2),
        (100_000, 64, 5000, 1.3),
    ]:
        (X, y), queries = rows(n, d), rows(n_queries, d, seed=1)[0]
        model = voisin.KNNRegressor(10, scaling="none").fit(X, y)
        yield race(
            f"k-NN predict, k = 10: {n:,} × {d}, {n_queries:,} queries",
            partial(model.predict, queries),
            (_tree_peers if d <= 8 else _flat_peers)(X, y, queries),
            # In float32, FAISS swaps a neighbour now and then.
            lambda ours, theirs: np.isclose(ours, theirs).mean() > 0.995,
            target,
        )


def building() -> Rows:
    X, y = rows(1_000_000, 3)
    yield race(
        "Building the k-NN index: 1,000,000 × 3",
        lambda: voisin.KNNRegressor(10, scaling="none").fit(X, y),
        {f"pykdtree, leaves of {leaf}": partial(KDTree, X, leaf) for leaf in (16, 32)},
        lambda model, tree: close(model.predict(X[:99]), y[tree.query(X[:99], 10)[1]].mean(1)),
        1,
    )


def _numpy_gaussian(X: Floats, y: Floats, queries: Floats, bandwidth: float) -> Floats:
    """One product gives the exponents, and another the two sums, in blocks that fit in cache."""
    scaled, values = X / bandwidth, np.column_stack([y, np.ones(len(y))])
    right = np.column_stack([2 * scaled, -(scaled**2).sum(1)])
    blocks = [(right[i : i + 2000].T.copy(), values[i : i + 2000]) for i in range(0, len(X), 2000)]

    def average(chunk: Floats) -> Floats:
        left = np.column_stack([chunk / bandwidth, np.ones(len(chunk))])
        sums, weights = np.zeros((len(chunk), 2)), np.empty((len(chunk), 2000))
        for exponents, block in blocks:
            sums += np.exp(np.matmul(left, exponents, out=weights), out=weights) @ block
        return sums[:, 0] / sums[:, 1]

    with threadpool_limits(1), ThreadPoolExecutor(N_THREADS) as pool:
        return np.concatenate(list(pool.map(average, np.array_split(queries, len(queries) // 40))))


def kernels() -> Rows:
    (X, y), queries = rows(100_000, 4), rows(5000, 4, seed=1)[0]
    yield race(
        "Gaussian kernel: 100,000 × 4, h = 0.7, 5,000 queries",
        partial(voisin.KernelRegressor(bandwidth=0.7).fit(X, y).predict, queries),
        {"blocked, threaded NumPy": partial(_numpy_gaussian, X, y, queries, 0.7)},
        close,
        2,
    )
    compact = voisin.KernelRegressor("epanechnikov", 0.7).fit(X, y)
    radius = RadiusNeighborsRegressor(
        0.7, weights=lambda found: np.array([1 - (d / 0.7) ** 2 for d in found], object), n_jobs=-1
    ).fit(X, y)
    yield race(
        "Epanechnikov kernel, the same",
        partial(compact.predict, queries),
        {"RadiusNeighborsRegressor": partial(radius.predict, queries)},
        lambda ours, theirs: close(ours[~np.isnan(theirs)], theirs[~np.isnan(theirs)]),
        10,
    )
    narrow = voisin.KernelRegressor(bandwidth=0.05).fit(X, y)
    # Beyond seven bandwidths, all the rows together weigh less than 1e-16 of the nearest.
    same_reach = voisin.KernelRegressor("epanechnikov", 7 * 0.05).fit(X, y)
    exact = [naive.average(naive.kernel_weights(X, x, 0.05, "gaussian"), y) for x in queries[:50]]
    yield race(
        "Gaussian kernel, the same with h = 0.05",
        partial(narrow.predict, queries),
        {"Voisin's Epanechnikov, of the same reach": partial(same_reach.predict, queries)},
        lambda ours, _: close(ours[:50], exact),
        None,
    )


def grid() -> Rows:
    X, y = rows(5_000_000, 3)
    frame = pl.DataFrame(X, schema=["a", "b", "c"]).with_columns(y=y)
    cells = [(pl.col(name) / 0.25).floor().cast(pl.Int32) for name in "abc"]
    query = frame.lazy().group_by(cells).agg(pl.col("y").mean())

    def agree(model: voisin.PartitionRegressor, means: pl.DataFrame) -> bool:
        return close(model.predict((means.select("a", "b", "c").to_numpy() + 0.5) / 4), means["y"])

    yield race(
        "Grid partition fit: 5,000,000 × 3, width 0.25",
        lambda: voisin.PartitionRegressor(cell_width=0.25).fit(X, y),
        {f"polars, {e}": partial(query.collect, engine=e) for e in ("in-memory", "streaming")},
        agree,
        2,
    )


def tuning() -> Rows:
    X, y = rows(20_000, 8)
    search = GridSearchCV(
        KNeighborsRegressor(algorithm="brute", n_jobs=-1),
        {"n_neighbors": range(1, 51)},
        scoring="neg_mean_squared_error",
    )

    def as_good(model: voisin.KNNRegressor, found: GridSearchCV) -> bool:
        curve = model.diagnostics_.tuning_curve
        theirs = np.interp(found.best_params_["n_neighbors"], curve.values, curve.squared)
        return bool(min(curve.squared) <= theirs <= 1.01 * min(curve.squared))

    yield race(
        "Choosing k: 20,000 × 8 (the peer among 1 to 50)",
        lambda: voisin.KNNRegressor(scaling="none").fit(X, y),
        {"GridSearchCV, 5 folds": partial(search.fit, X, y)},
        as_good,
        50,
    )
    X, y = rows(2000, 2)

    def fits_as_well(model: voisin.KernelRegressor, found: Any) -> bool:
        # statsmodels has a bandwidth for each feature, so its optimum is a little lower.
        own = np.full(2, model.bandwidth_ / 2**0.5)
        risk = found.cv_loo(own, found.est["lc"])
        return bool(np.isclose(risk, min(model.diagnostics_.tuning_curve.squared), rtol=1e-4).all())

    yield race(
        "Choosing h: 2,000 × 2",
        lambda: voisin.KernelRegressor(scaling="none").fit(X, y),
        {"statsmodels cv_ls": lambda: KernelReg(y, X, "cc", reg_type="lc", bw="cv_ls")},
        fits_as_well,
        300,
    )


def _by_nnls(F: Floats, y: Floats) -> Floats:
    """Exact: the row of ones fixes the sum only up to a factor, which the rescaling removes."""
    system = np.vstack([(F - y[:, None]) / len(y) ** 0.5, np.ones(F.shape[1])])
    weights = nnls(system, np.eye(1, len(system), len(y))[0], maxiter=50 * F.shape[1])[0]
    return weights / weights.sum()


def _by_quadprog(F: Floats, y: Floats) -> Floats:
    m = F.shape[1]
    constraints = np.column_stack([np.ones(m), np.eye(m)])
    return quadprog.solve_qp(F.T @ F / len(y), y @ F / len(y), constraints, np.eye(m + 1)[0], 1)[0]


def simplex() -> Rows:
    for n, m, name, peer, target in [
        (2000, 5000, "scipy.optimize.nnls", _by_nnls, 15),
        (100_000, 200, "Gram matrix and quadprog", _by_quadprog, 1),
    ]:
        random = np.random.default_rng(0)
        F = random.normal(size=(n, m))
        y = F[:, :20].mean(axis=1) + random.normal(size=n) / 2
        yield race(
            f"Simplex: {n:,} rows × {m:,} members",
            lambda F=F, y=y: voisin.simplex_least_squares(F, y).weights,
            {name: partial(peer, F, y)},
            close,
            target,
        )


GROUPS = [neighbors, building, kernels, grid, tuning, simplex]


def main(only: list[str]) -> None:
    warnings.simplefilter("ignore")  # the peers' own, about empty neighbourhoods
    chosen = [group for group in GROUPS if not only or group.__name__ in only]
    header = ["Work", "Voisin", "Fastest peer", "Its time", "Ratio", "Target"]
    print_table(header, (row for group in chosen for row in group()))
