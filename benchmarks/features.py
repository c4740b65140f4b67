"""Every feature, through the library and over HTTP, on tables with text, holes and skew."""

import gc
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl
from benchmarks.tables import METHODS, WRITERS, houses, rows
from benchmarks.timing import best_time, duration, post, print_table, race, timed
from pykdtree.kdtree import KDTree

import voisin
from service.harness import VOISIN, Api, Server, plain_environment, until
from voisin.reading import Expected, read_body
from voisin_service.routes.tensors import read_request

Rows = Iterator[list[str]]
POLARS_READERS = {
    "CSV": pl.read_csv,
    "Parquet": pl.read_parquet,
    "Arrow": pl.read_ipc,
    "JSON": pl.read_json,
    "JSON Lines": pl.read_ndjson,
    "xlsx": pl.read_excel,
}


def _time(work: Any) -> str:
    return duration(best_time(work, 0.2)[0])


def models(api: Api) -> None:
    def measure(n: int) -> Rows:
        frame, queries = houses(n), houses(1000, seed=1).drop("y")
        dataset = api.upload(WRITERS["Parquet"](frame))
        one, many = queries[:1].write_json().encode(), queries.write_json().encode()
        for name, method in METHODS.items():
            seconds, model = timed(voisin.plan(voisin.Recipe(target="y", method=method), frame).run)
            over_http, stored = timed(partial(api.fit, dataset, method))
            path = f"/v1/models/{stored['id']}"
            pairs = [
                (partial(model.answer, queries[:1]), f"{path}/predict", one),
                (partial(model.answer, queries), f"{path}/predict", many),
                (partial(model.answer, queries, 0.9), f"{path}/predict?coverage=0.9", many),
                (partial(model.explain, queries[:1]), f"{path}/explain", one),
            ]
            yield [
                f"{name}, {n:,}",
                f"{duration(seconds)} / {duration(over_http)}",
                *(f"{_time(ours)} / {_time(partial(post, api, *call))}" for ours, *call in pairs),
                _time(partial(voisin.loads, voisin.dumps(model))),
            ]

    header = [
        "Method, rows",
        "Validated fit",
        "1 row",
        "1,000 rows",
        "With intervals",
        "Explain",
        "Load",
    ]
    print_table(header, (row for n in (1000, 20_000) for row in measure(n)))


def _read(data: bytes, theirs: Any) -> list[str]:
    ours, peer = (best_time(partial(read, data), 0.5)[0] for read in (read_body, theirs))
    return [duration(ours), f"{ours / peer:.1f}×"]


def uploads(api: Api) -> None:
    def measure(label: str, frame: pl.DataFrame) -> Rows:
        for name, theirs in POLARS_READERS.items():
            data = WRITERS[name](frame[:20_000] if name == "xlsx" else frame)
            upload = _time(partial(post, api, "/v1/datasets", data))
            yield [
                f"{label}, {name}" + ", 20,000 rows" * (name == "xlsx"),
                *_read(data, theirs),
                upload,
            ]

    tables = {"Mixed": houses(500_000), "Floats": pl.DataFrame(rows(500_000, 8)[0])}
    header = ["500,000 × 8", "Read", "Against polars' read", "Upload and store"]
    print_table(header, (row for table in tables.items() for row in measure(*table)))


def csv_files(api: Api) -> None:
    random, mixed = np.random.default_rng(3), houses(400_000)
    days = pl.Series(random.integers(20_000, size=len(mixed))).cast(pl.Date)
    files = {
        "400,000 × 10, three digits": pl.DataFrame(random.integers(1000, size=(400_000, 10))),
        "400,000 × 20, one digit": pl.DataFrame(random.integers(2, size=(400_000, 20))),
        "5,000 × 500, five decimals": pl.DataFrame(random.normal(size=(5000, 500)).round(5)),
        "Mixed, with accents": mixed.with_columns(pl.col("town").str.replace("town", "Créteil")),
        "Mixed, with dates, which polars leaves as text": mixed.with_columns(day=days),
        "Mixed, 5,000 rows": mixed[:5000],
    }
    bodies = {name: WRITERS["CSV"](frame) for name, frame in files.items()}
    bodies["Mixed, text in quotes"] = mixed.write_csv(quote_style="non_numeric").encode()
    header = ["Other CSV files", "Read", "Against polars' read"]
    print_table(header, ([name, *_read(data, pl.read_csv)] for name, data in bodies.items()))


def json_forms(api: Api) -> None:
    """Rows for a model, against the quickest parse into Python objects, which builds no table."""
    frame = houses(100_000).drop("y")
    types = {column.name: voisin.column_type(column) for column in frame}
    datatypes = {"number": "FP64", "boolean": "BOOL", "category": "BYTES"}
    tensors = [
        {"name": name, "shape": [len(frame)], "datatype": datatypes[types[name]], "data": cells}
        for name, cells in frame.to_dict(as_series=False).items()
    ]
    read = partial(read_body, expected=Expected(types, frozenset(types)))
    forms = {
        "Records": (frame.to_dicts(), read),
        "Lists": ({"rows": frame.rows()}, read),
        "Columns": ({"columns": frame.to_dict(as_series=False)}, read),
        "Tensors": ({"inputs": tensors}, partial(read_request, json_length=None)),
    }

    def measure(name: str) -> list[str]:
        body, ours = orjson.dumps(forms[name][0]), forms[name][1]
        return [name, _time(partial(ours, body)), _time(partial(orjson.loads, body))]

    gc.disable()  # the collector would take most of orjson's time
    print_table(["100,000 mixed rows", "Read", "`orjson.loads` alone"], map(measure, forms))
    gc.enable()


def interfaces(api: Api) -> None:
    """The commands and the report, for a k-NN."""

    def command(*arguments: Any) -> str:
        environment = plain_environment() | {"VOISIN_URL": str(api.base_url)}
        run = partial(subprocess.run, env=environment, check=True, capture_output=True)
        return _time(partial(run, [VOISIN, *arguments]))

    def get(path: str) -> str:
        return _time(lambda: api.get(f"/v1/models/timed/{path}").raise_for_status())

    def measure(file: Path, n_rows: int) -> dict[str, str]:
        houses(n_rows).write_csv(file)
        return {
            "`voisin --help`": command("--help"),
            "`voisin fit`": command("fit", file, "--target=y", "--method=knn", "--name=timed"),
            "`voisin predict`": command("predict", "timed", file),
            "`voisin models`": command("models"),
            "`voisin report`": command("report", "timed"),
            "The report over HTTP": get("report"),
            "Export": get("export"),
            "Import": _time(partial(post, api, "/v1/models/import", _export(api, "timed"))),
        }

    with tempfile.TemporaryDirectory() as folder:
        times = [measure(Path(folder, "houses.csv"), n) for n in (1000, 10_000, 100_000)]
    header = ["k-NN", "1,000 rows", "10,000 rows", "100,000 rows"]
    print_table(header, ([name, *(by_name[name] for by_name in times)] for name in times[0]))


def _export(api: Api, ref: str) -> bytes:
    return api.get(f"/v1/models/{ref}/export").raise_for_status().content


def shapes(api: Api) -> None:
    random = np.random.default_rng(0)
    X, y = rows(220_000, 4)
    cases = {
        "clustered": (X / 100 + random.normal(size=(50, 4))[random.integers(50, size=len(X))], 10),
        "sorted": (X[np.argsort(X[:, 0])], 10),
        "heavy tails": (X / np.abs(random.normal(size=X.shape)), 10),
        "k = 200": (X, 200),
        "on a lattice, with ties": ((X * 4).round(), 10),
        "16 distinct rows": (np.sign(X), 10),
        "100 classes": (X, 10),
    }

    def measure(name: str) -> list[str]:
        (points, k), step = cases[name], 200 if name == "16 distinct rows" else 11
        queries, train = points[::step].copy(), np.delete(np.arange(len(y)), np.s_[::step])
        tree, targets = KDTree(points[train]), y[train]
        model: voisin.Estimator = voisin.KNNRegressor(k, "none")
        if name == "100 classes":
            model, targets = voisin.KNNClassifier(k, "none"), (targets * 1000).astype(int) % 100

        def agree(ours: Any, theirs: Any) -> bool:
            # The peer breaks ties at will and knows no classes, so compare the k-th distances.
            found = [e.neighbors[-1].distance for e in model.explain(queries[:5], 100_000)]
            return np.allclose(found, theirs[0][:5, -1])

        work = partial(model.fit(points[train], targets).predict, queries)
        return race(
            name, work, {"pykdtree, search alone": partial(tree.query, queries, k)}, agree, 2
        )

    header = ["k-NN predict, 200,000 × 4", "Voisin", "Peer", "Its time", "Ratio", "Target"]
    print_table(header, map(measure, cases))


def main(only: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        seconds = timed(server.start)[0]
        try:
            print(f"\nThe service is ready in {duration(seconds)}.")
            until(lambda: not server.workers()[0].cpu_percent(0.2))  # it would share the cores
            for group in (models, uploads, csv_files, json_forms, interfaces, shapes):
                if not only or group.__name__ in only:
                    group(server.api)
        finally:
            server.stop()
