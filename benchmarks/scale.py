"""Tables that are streamed from Parquet, and tables on a Dask cluster. Needs Linux and 8 GB of disk."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import numpy as np
import polars as pl
from distributed import Client, LocalCluster, wait
from suites import adult_split, in_turn, load, print_table, run_parts

from icpath import ICPRuleClassifier
from icpath.binning.lazy.cluster import Connection

PART = 500_000


def part(place):
    """50 float32 columns, of which 20 each have one threshold rule; and the target."""
    rng = np.random.default_rng(place)
    X = rng.random((50, PART), dtype=np.float32)
    signal = sum((-1) ** column * (0.4 + column / 30) * (X[column] > 0.2 + column / 35) for column in range(20))
    return X.T, signal + rng.logistic(size=PART) > 0


def process(*arguments):
    """The seconds and the peak bytes of a whole Python process."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return {"seconds": time.perf_counter() - start, "peak GB": usage.ru_maxrss * 1024 / 1e9}


LAZY_FIT = "import sys, icpath, polars; icpath.ICPRuleClassifier().fit(polars.scan_parquet(sys.argv[1]), 'y')"


def streaming(given):
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        (data := folder / "data").mkdir()
        for first, last in ((0, 6), (6, 60)):
            for place in range(first, last):
                X, y = part(place)
                pl.DataFrame(X).with_columns(y=y).write_parquet(data / f"{place}.parquet", compression="lz4")
            jobs = {
                "icpath fit": ["-m", "icpath", "fit", data, "--target", "y", "-o", folder / "model.json"],
                "fit on a LazyFrame": ["-c", LAZY_FIT, data],
                "icpath predict": ["-m", "icpath", "predict", folder / "model.json", data, "-o", folder / "out.csv"],
            }
            rows += [{"job": job, "rows": f"{last * PART:,}"} | process(*arguments) for job, arguments in jobs.items()]
    print_table(sorted(rows, key=lambda row: row["job"]), {"seconds": ".0f", "peak GB": ".2f"})


def local_cluster(workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        memory_limit=0,
        silence_logs=40,
    )


def persisted(client, parts):
    """With as many partitions on each worker."""
    workers = sorted(client.nthreads())
    pairs = [client.submit(part, place, workers=[workers[place % len(workers)]]) for place in range(parts)]
    pairs = list(map(dask.delayed, pairs))
    X = da.concatenate([da.from_delayed(pair[0], (PART, 50), np.float32) for pair in pairs])
    y = da.concatenate([da.from_delayed(pair[1], (PART,), bool) for pair in pairs])
    wait(found := dask.persist(X, y))
    return found


def counted_fit(X, y):
    """Round trips, and the bytes that each worker is sent and sends back."""
    trips, results = [], Connection.results

    def counting(self, request, groups):
        found = results(self, request, groups)
        trips.append(len(pickle.dumps(request)) + max(len(pickle.dumps(each)) for each in found))
        return found

    with mock.patch.object(Connection, "results", counting):
        ICPRuleClassifier().fit(X, y)
    return {"round trips": len(trips) + 2, "MB a worker": sum(trips) / 1e6}  # two more read the partitions


def cluster(given):
    X, y = (np.concatenate(each) for each in zip(*map(part, range(20)), strict=True))
    rows = [
        {
            "fit": "in memory, 2 threads",
            "rows": f"{len(y):,}",
            "seconds": in_turn([partial(ICPRuleClassifier().fit, X, y)], 3)[0],
        }
    ]
    del X, y
    for workers, parts in ((1, 20), (2, 20), (2, 2)):
        with local_cluster(workers) as running, Client(running) as client:
            X, y = persisted(client, parts)
            counts = counted_fit(X, y)
            rows.append(
                {
                    "fit": f"{workers} one-thread workers",
                    "rows": f"{len(y):,}",
                    "seconds": in_turn([partial(ICPRuleClassifier().fit, X, y)], 3)[0],
                }
                | counts
            )
    print_table(rows, {"seconds": ".1f", "MB a worker": ".1f"})


def adult(given):
    import dask.dataframe as dd
    from sklearn.metrics import roc_auc_score

    (data,) = load(given.data, name="adult")
    X, y, X_test, y_test = adult_split(data.X, data.y)
    frame = X.assign(y=y)
    tables = {
        "in memory": frame,
        "16 partitions": frame,
        "16 partitions, sorted by class and first column": frame.sort_values(["y", X.columns[0]], ignore_index=True),
    }
    with local_cluster(2) as running, Client(running):
        models = {
            name: ICPRuleClassifier().fit(table if name == "in memory" else dd.from_pandas(table, 16), "y").model_
            for name, table in tables.items()
        }
    print_table(
        [
            {data.name: name, "test AUC": float(roc_auc_score(y_test, model.score(X_test)))}
            for name, model in models.items()
        ],
        {"test AUC": ".4f"},
    )


if __name__ == "__main__":
    run_parts(__doc__, [streaming, cluster, adult])
