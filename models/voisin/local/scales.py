"""Learning a monotone transform and a scale for each feature, by gradient descent."""

from dataclasses import replace

import numpy as np

from voisin.kernels.columns import CATEGORY, HOLE, NUMBER
from voisin.kernels.kdtree import Queries, Tree
from voisin.kernels.lanes import aligned
from voisin.kernels.scales import add_gradient
from voisin.local.index import to_blocks
from voisin.local.metric import Axis, Metric, plain_metric
from voisin.local.space import sight_tags
from voisin.predictor import Features
from voisin.sample import Sample
from voisin.threads import each_slice

P = dict(
    steps=100,
    lr=0.1,
    q=256,
    refs=2000,
    mode="both",
    holes=1,
    l2=0.0,
    avg=0.0,
    init=1.0,
    eps=1e-8,
    drop=0.0,
    tail=1.0,
    shared=0.0,
    b2=0.999,
)


def learned_metric(sample: Sample, features: Features) -> Metric:
    sample = sample.take(sample.some_rows(100_000))
    table = sample.table
    plain = plain_metric(table, features, "standard")
    numbers = [a for a in plain.axes if a.kind == NUMBER]
    cats = [a for a in plain.axes if a.kind == CATEGORY]
    holes = [Axis(a.column, HOLE) for a in numbers if P["holes"] and table.ranges[2, a.column]]
    ranks = {}
    for a in numbers:
        v = table.values[:, a.column]
        v = np.sort(v[~np.isnan(v)])
        xs = np.unique(v[np.linspace(0, len(v) - 1, 33).round().astype(int)])
        if len(xs) > 2:
            r = (np.searchsorted(v, xs) + np.searchsorted(v, xs, "right")) / 2
            r /= np.interp(v, xs, r).std()
            ranks[a.column] = Axis(
                a.column,
                NUMBER,
                a.fill,
                knots=np.column_stack([xs, r, np.append(np.diff(r) / np.diff(xs), 0.0)]),
            )
    if not plain.axes:
        return replace(plain, scaling="learned")

    def run(axes, share=None):
        m = Metric("learned", features, tuple(axes))
        lengths, loss = descend(sample, m, share)
        return [replace(a, scale=a.scale / l) for a, l in zip(axes, lengths[-len(axes) :])], loss

    if P["mode"] == "std":
        axes, _ = run(numbers + holes + cats)
    elif P["mode"] == "rank":
        axes, _ = run([ranks.get(a.column, a) for a in numbers] + holes + cats)
    elif P["mode"] == "best":
        axes, _ = min(
            run(numbers + holes + cats),
            run([ranks.get(a.column, a) for a in numbers] + holes + cats),
            key=lambda t: t[1],
        )
    else:

        def merge(a, r):
            xs = r.knots[:, 0]
            slopes = np.hypot(1 / a.scale, r.knots[:, 2] / r.scale)
            ys = np.append(0, np.cumsum(slopes[:-1] * np.diff(xs)))
            slopes[-1] *= P["tail"]
            return Axis(a.column, NUMBER, a.fill, knots=np.column_stack([xs, ys, slopes]))

        if P["mode"] == "mix":
            axes, _ = run(
                [
                    merge(
                        replace(a, scale=a.scale * 2**0.5), replace(ranks[a.column], scale=2**0.5)
                    )
                    if a.column in ranks
                    else a
                    for a in numbers
                ]
                + holes
                + cats
            )
        else:
            h = lambda a: replace(a, scale=a.scale * 2**0.5) if a.column in ranks else a
            axes, _ = run([h(a) for a in ranks.values()] + [h(a) for a in numbers] + holes + cats)
            rk = {a.column: a for a in axes[: len(ranks)]}
            axes = [
                merge(a, rk[a.column]) if a.kind == NUMBER and a.column in rk else a
                for a in axes[len(ranks) :]
            ]
    return Metric("learned", features, tuple(axes))


def descend(sample, metric, share):
    points, caps = metric.queries(sample.table).points, metric.caps
    n, d = points.shape
    rng = sample.random("scales")
    rt, qt = sight_tags(sample)
    summands = sample.summands()
    var = ((sample.targets - sample.mean) ** 2).sum(1).mean() or 1.0
    truth = np.column_stack([sample.row_weights / var, sample.targets - sample.origin])
    theta = np.full(d, np.log(P["init"] * min(1, (4 / len(metric.features)) ** 0.5)))
    m, v, acc, cnt, losses = np.zeros(d), np.zeros(d), np.zeros(d), 0, []
    steps = P["steps"]
    if P.get("pow"):
        steps = int(np.clip(steps * (n / 2000) ** P["pow"], 20, 2 * steps))
    for t in range(1, steps + 1):
        refs = rng.choice(n, P["refs"], replace=False) if n > P["refs"] else np.arange(n)
        qs = rng.choice(n, P["q"], replace=False) if n > P["q"] else np.arange(n)
        L = np.exp(theta)
        order = np.arange(len(refs))
        tree = Tree(
            to_blocks(points[refs] * L, order, 1e150),
            caps * L * L,
            aligned((0, 0)),
            order[:0],
            to_blocks(rt, refs, np.inf),
        )
        vals = to_blocks(summands, refs, 0.0)

        def work(s):
            g = np.zeros(d)
            r = qs[s]
            loss = add_gradient(
                tree, vals, Queries(points[r] * L, g, qt[r]), truth[r], aligned((len(vals) + d,)), g
            )
            return np.append(g, loss)

        out = np.sum(each_slice(work, len(qs), 128), axis=0) / len(qs)
        g = out[:-1]
        if P["l2"]:
            g = g + P["l2"] / n * L * L
        if P.get("l1"):
            g = g + P["l1"] / n * L
        if P.get("lg"):
            g = g + P["lg"] / n * (theta - theta.mean())
        if P.get("rl1"):
            g = g + P["rl1"] * np.mean(losses[-20:] or [1]) / n * L
        if P.get("rlog"):
            g = g + P["rlog"] * np.mean(losses[-20:] or [1]) / n * L * L / (
                L * L + P.get("c", 0.25)
            )
        losses.append(out[-1])
        m = 0.9 * m + 0.1 * g
        v = P["b2"] * v + (1 - P["b2"]) * g * g
        vv = v / (1 - P["b2"] ** t)
        theta = theta - P["lr"] * m / (1 - 0.9**t) / (
            np.sqrt(vv + P["shared"] * vv.mean()) + P["eps"]
        )
        if t > steps * (1 - P["avg"]) - 1e-9:
            acc += theta
            cnt += 1
    return np.exp(acc / cnt), np.mean(losses[-30:])
