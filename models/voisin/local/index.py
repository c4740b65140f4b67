"""The search index over a set of points: duplicates merged, in a tree, with an optional screen."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from voisin.compiled import kdtree
from voisin.compiled.kdtree import NO_TAGS, Queries, Tree
from voisin.compiled.lanes import LANES, aligned
from voisin.compiled.nearest import OVERFLOW, Found, Screen, scan, walk
from voisin.data.buckets import Buckets
from voisin.data.distinct import Distinct
from voisin.support.arrays import Floats, Ints, power_of_two
from voisin.support.lazy import lazy
from voisin.support.threads import N_THREADS, each, each_slice

Result = TypeVar("Result")
Use = Callable[[Ints, Queries, Found], Result]

_FOUND_CELLS = 1 << 19  # neighbours that one thread holds at a time
_SCREEN_TILE = 256  # queries that share one pass over the screen
# Measuring a block exactly costs about this many screenings of it.
_EXACT_COST = 12
_NO_COUNTS: Ints = np.zeros(0, np.int64)


def take_queries(queries: Queries, rows: Ints | slice) -> Queries:
    tags = queries.tags[rows] if len(queries.tags) else NO_TAGS
    points = queries.points[rows] if isinstance(rows, slice) else queries.points.take(rows, axis=0)
    return Queries(points, queries.slack[rows], tags)


class Index:
    """Exact searches among the rows of a matrix whose first column is not capped.

    Equal rows become one point, so that duplicates cannot make a search quadratic. With `tags`
    (a group and a time for each row), rows merge only when their tags are equal too.
    """

    def __init__(self, rows: Floats, caps: Floats, tags: Floats | None = None) -> None:
        keys = rows if tags is None else np.hstack([rows, tags])
        distinct = Distinct(keys) if _has_many_duplicates(keys) else None
        keys = distinct.keys if distinct else keys
        points = np.ascontiguousarray(keys[:, : len(caps)])
        order = _kd_order(points, caps)
        self.n_points, self.counts = len(points), _NO_COUNTS
        self.point_of_row: Ints = np.empty_like(order)
        self.point_of_row[order] = np.arange(len(order))
        if distinct and len(distinct) < len(rows):
            self.point_of_row = self.point_of_row[distinct.ids]
            self.counts = distinct.counts()[order]
        blocks, tag_blocks = to_blocks(points, order, np.inf), aligned((0, 2))
        if tags is not None:
            tag_blocks = to_blocks(np.ascontiguousarray(keys[:, len(caps) :]), order, 0.0)
        self.tree = Tree(blocks, caps, int(np.isinf(caps).sum()), *_boxes(blocks), tag_blocks)

    @lazy
    def buckets(self) -> Buckets:
        return Buckets(self.point_of_row, self.n_points)

    def blocks(self, by_point: Floats) -> Floats:
        """Values given point by point, laid out like the tree's points."""
        return to_blocks(np.ascontiguousarray(by_point), np.arange(self.n_points), 0.0)

    def points(self, which: Ints) -> Floats:
        return np.ascontiguousarray(self.tree.points[which // LANES, :, which % LANES])

    def nearby_order(self, queries: Queries) -> Ints:
        """An order of the queries in which consecutive ones are close."""
        if len(queries.points) < 4 * LANES or self.n_points < 4 * LANES**2:
            return np.arange(len(queries.points))
        homes = np.empty(len(queries.points), np.int64)

        def locate(rows: slice) -> None:
            kdtree.home_blocks(self.tree, take_queries(queries, rows), homes[rows])

        each_slice(locate, len(homes), 16384)
        return np.argsort(homes)

    def nearest(self, queries: Queries, k: int, use: Use[Result]) -> list[Result]:
        """Find neighbours a chunk at a time, and hand each chunk to `use` with its row numbers.

        A query whose ties overflow its chunk comes again in a later, wider one.
        """
        order = np.arange(len(queries.points)) if self.screen else self.nearby_order(queries)
        return self._nearest(queries, order, k, 2 * k + 2 * LANES, use)

    def _nearest(
        self, queries: Queries, order: Ints, k: int, width: int, use: Use[Result]
    ) -> list[Result]:
        screen, overflowed = self.screen, []

        def search(chunk: slice) -> Result:
            rows = order[chunk]
            batch = take_queries(queries, rows) if len(queries.points) > 1 else queries
            found = _room(len(rows), width)
            if screen:
                scan(self.tree, screen, self.counts, batch, k, found)
            else:
                walk(self.tree, self.counts, batch, k, found)
            if len(again := rows[found.sizes == OVERFLOW]):
                overflowed.append(again)
            return use(rows, batch, found)

        size = min(_FOUND_CELLS // width + 1, self.chunk_size(len(order)))
        results = each_slice(search, len(order), min(size, _SCREEN_TILE) if screen else size)
        if overflowed:
            again = np.sort(np.concatenate(overflowed))  # in an order that no thread decides
            results += self._nearest(queries, again, k, 8 * width, use)
        return results

    def chunk_size(self, n_queries: int) -> int:
        """Enough chunks to keep every core busy, unless the work is too small to share."""
        smallest = min(256, max(4, 20_000_000 // self.tree.points.size))
        return max(smallest, -(-n_queries // (4 * N_THREADS)))

    def diameter(self) -> float:
        """That of the box around the points."""
        low, high = _extent(self.tree)
        return float(np.sqrt(np.minimum((high - low) ** 2, self.tree.caps).sum()))

    def search_seconds(self, k: int) -> float:
        """A rough upper estimate for one query."""
        blocks = len(self.tree.points) if self.screen else self._trial[1] * (1 + k / 10) ** 0.5
        return 1e-8 * blocks * (2 + len(self.tree.caps) / 2) + 2e-7 * k * (1 + k / 1000)

    @lazy
    def _trial(self) -> tuple[Floats, float]:
        """A few of the points, and the mean number of blocks that the tree measures for them."""
        points = self.points(np.linspace(0, self.n_points - 1, 24).astype(np.int64))
        queries = Queries(points, np.zeros(len(points)), NO_TAGS)
        untagged = self.tree._replace(tags=aligned((0, 2)))
        visits = walk(untagged, _NO_COUNTS, queries, 10, _room(len(points), 4 * LANES))
        return points, visits / len(points)

    @lazy
    def screen(self) -> Screen | None:
        """The float32 screen, where the trial shows that the tree's boxes prune too little."""
        caps, (points, visits) = self.tree.caps, self._trial
        # Some dozens of blocks pass the screen, and are measured exactly all the same.
        if visits < len(self.tree.points) / _EXACT_COST + 64:
            return None
        numbers = np.isinf(caps)
        if points[:, numbers].var(axis=0).sum() < 2 * caps[~numbers].sum():
            return None  # the screen does not see categories
        return _screen(self.tree, self.n_points, np.median(points, axis=0))


def _extent(tree: Tree) -> tuple[Floats, Floats]:
    lows, highs = tree.boxes[-1].reshape(2, len(tree.caps), LANES)
    return lows.min(axis=1), highs.max(axis=1, where=highs < np.inf, initial=-np.inf)


def _room(n_queries: int, width: int) -> Found:
    shape = (n_queries, width)
    sizes = np.empty(n_queries, np.int64)
    return Found(np.empty(shape, np.int64), np.empty(shape), sizes, np.empty(n_queries))


def _kd_order(points: Floats, caps: Floats) -> Ints:
    def halves(run: Ints) -> list[Ints]:
        return np.split(run, [kdtree.arrange(points, caps, run, True)])

    order = np.arange(len(points))
    runs = [order]
    while len(runs) < 4 * N_THREADS and len(order) > 8192 * len(runs):
        runs = [half for pair in each(halves, runs) for half in pair]
    each(lambda run: kdtree.arrange(points, caps, run, False), runs)
    return order


def _has_many_duplicates(rows: Floats) -> bool:
    """By a draw of one row in 32. The few that it can miss are searched as ties."""
    if len(rows) < 50_000:
        return True
    drawn = np.random.default_rng(0).integers(32, size=len(rows) // 32)
    drawn += np.arange(0, 32 * len(drawn), 32)
    return len(Distinct(rows.take(drawn, axis=0))) < len(drawn)


def to_blocks(rows: Floats, order: Ints, padding: float) -> Floats:
    blocks = aligned((-(-len(order) // LANES), rows.shape[1]))
    blocks[-1] = padding

    def fill(part: slice) -> None:
        kdtree.fill_blocks(rows, order[part], blocks[part.start // LANES :])

    each_slice(fill, len(order), 2048 * LANES)
    return blocks


def _boxes(blocks: Floats) -> tuple[Floats, Ints]:
    """Every level of boxes above the blocks (two at least), and where each level starts."""
    sizes = [-(-len(blocks) // LANES)]
    while sizes[-1] > 1 or len(sizes) < 2:
        sizes.append(-(-sizes[-1] // LANES))
    starts = np.cumsum([0, *sizes])
    boxes = aligned((starts[-1], 2 * blocks.shape[1]))
    boxes[:] = np.inf
    children = blocks
    for start, size in zip(starts, sizes, strict=False):
        kdtree.fill_boxes(children, blocks.shape[1], boxes[start:])
        children = boxes[start : start + size]
    return boxes, starts[:-1]


def _screen(tree: Tree, n_points: int, centre: Floats) -> Screen:
    n_blocks, n_features, _ = tree.points.shape
    numbers = np.isinf(tree.caps)
    unit = power_of_two(np.abs(np.array(_extent(tree)) - centre)[:, numbers].max())
    factors = numbers / unit
    # A float32 sum of n products errs by n / 2**24 of their sizes, here 2‖x‖² + ‖q‖² at most.
    rounding = (n_features + 8) * 2.0**-23
    points, norms = aligned((n_blocks, n_features), np.float32), aligned((n_blocks,), np.float32)

    def fill(part: slice) -> None:
        shifted = tree.points[part] - centre[:, None]
        shifted[-1, np.isinf(shifted[-1])] = 0.0  # the padding
        points[part] = shifted * factors[:, None]
        norms[part] = np.einsum("bjl,bjl->bl", points[part], points[part], dtype=np.float64)

    each_slice(fill, n_blocks, 64)
    norms *= np.float32(1 - rounding)
    norms.reshape(-1)[n_points:] = np.inf
    order = np.random.default_rng(0).permutation(n_blocks)
    return Screen(points, norms, centre, factors, unit, rounding, order)
