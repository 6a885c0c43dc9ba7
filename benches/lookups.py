#!/usr/bin/env python3
"""Measure `docjoin enrich` against master data in an indexed file and in MongoDB.

    python benches/lookups.py target/lookups --docjoin target/release/docjoin

Prints each figure beside its target, and exits with 1 if any is missed. Times
are the best of --runs. It needs pymongo, and for `mongodb` a mongod on PATH,
which it starts on loopback and stops. Inputs (about 5 GB at scale 1) are kept
in the folder for the next run.
"""

import argparse
import os
import random
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bson
import pymongo

from cliff.rig import Check, Job, Rig

BY_ID = "--on id=_id --type inner"
MB_PER_MIB = 2**20 / 1e6


def object_id(number: int) -> bytes:
    """Distinct for each number, and in no order."""
    return ((number + 1) * 0x9E3779B97F4A7C15F39CC061 % 2**96).to_bytes(12)


def master(rig: Rig, count: int) -> Path:
    """A dump of flat documents of 24 to 30 integers, 346 bytes on average."""
    path = rig.folder / f"master-{count}.bson"
    if not path.exists():
        draw = random.Random(1)
        fields = ({f"attr{n:02}": draw.randrange(10**6) for n in range(draw.randint(24, 30))} for _ in range(50_000))
        models = [bson.encode({"_id": bson.ObjectId(), **each}) for each in fields]
        draft = path.with_suffix(".draft")
        with draft.open("wb") as out:
            for number in range(count):
                model = draw.choice(models)
                out.write(model[:9] + object_id(number) + model[21:])
        draft.rename(path)
    return path


def distinct_keys(count: int, master_count: int) -> list[bytes]:
    """Uniform, and none twice, so that no cache can help."""
    return [object_id(number) for number in random.Random(2).sample(range(master_count), count)]


def stream(rig: Rig, count: int, master_count: int) -> Path:
    def lines() -> Iterator[str]:
        draw = random.Random(3)
        for key in distinct_keys(count, master_count):
            others = ",".join(f'"{name}":{draw.randrange(10**5)}' for name in "abcde")
            yield f'{{"id":{{"$oid":"{key.hex()}"}},{others}}}'

    return rig.written(f"stream-{count}-of-{master_count}.ndjson", lines)


def indexed_file(rig: Rig) -> Iterable[Check]:
    count, master_count = rig.size(1_000_000), rig.size(4_000_000)
    inputs: list[Path | str] = [stream(rig, count, master_count), master(rig, master_count)]
    indexes = rig.folder / "indexes"
    flags = f"{BY_ID} --memory {max(1, round(128 * rig.scale))}MB --index-dir {shlex.quote(str(indexes))}"
    job = Job("enrich", inputs, flags, rows=count)
    shutil.rmtree(indexes, ignore_errors=True)
    start_s = time.perf_counter()
    first_mb = rig.peak_mb(job) * MB_PER_MIB
    index_mb = sum(path.stat().st_size for path in indexes.iterdir()) / 1e6
    yield Check("first run, which builds the index", time.perf_counter() - start_s, " s", f"{index_mb:.0f} MB on disk")
    yield Check("its peak memory", first_mb, " MB", most=128)
    # Writing the new index out would compete with the lookups.
    os.sync()
    [time_s] = rig.seconds(job)
    yield Check("lookups a second", count / time_s / 1e3, "k", f"{count} in {time_s:.3f} s", least=500)
    yield Check("peak memory", rig.peak_mb(job) * MB_PER_MIB, " MB", most=128)


@contextmanager
def mongod(folder: Path) -> Iterator[str]:
    if not shutil.which("mongod"):
        sys.exit("mongod is not on PATH")
    folder.mkdir(exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    argv = ["mongod", "--dbpath", str(folder), "--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]
    with folder.with_suffix(".log").open("w") as log, subprocess.Popen(argv, stdout=log) as server:
        try:
            yield f"mongodb://127.0.0.1:{port}"
        finally:
            server.terminate()


def find_each_s(collection: Any, keys: list[Any]) -> float:
    start_s = time.perf_counter()
    for key in keys:
        if collection.find_one({"_id": key}) is None:
            sys.exit(f"pymongo does not find {key}")
    return time.perf_counter() - start_s


def mongodb(rig: Rig) -> Iterable[Check]:
    count, master_count = rig.size(500_000), rig.size(1_000_000)
    with mongod(rig.folder / "mongod") as address, pymongo.MongoClient(address) as client:
        collection, table = client.bench.master, f"{address}/bench.master"
        if collection.estimated_document_count() != master_count:
            collection.drop()
            subprocess.run([rig.docjoin, "filter", master(rig, master_count), "-o", table], check=True)
            client.admin.command("fsync")
        job = Job("enrich", [stream(rig, count, master_count), table], BY_ID, rows=count)
        # This run also brings the documents into the server's cache, for both sides.
        peak_mb = rig.peak_mb(job) * MB_PER_MIB
        keys = [bson.ObjectId(key) for key in distinct_keys(count, master_count)[: rig.size(10_000)]]
        loop_rate = len(keys) / min(find_each_s(collection, keys) for _ in range(rig.runs))
        [time_s] = rig.seconds(job)
        version = f"pymongo {pymongo.version}, MongoDB {client.server_info()['version']}"
    yield Check("find_one: lookups a second", loop_rate / 1e3, "k", version)
    yield Check("docjoin: lookups a second", count / time_s / 1e3, "k", f"{count} in {time_s:.3f} s")
    yield Check("docjoin against find_one", count / time_s / loop_rate, "x", least=20)
    yield Check("peak memory", peak_mb, " MB")


SUBSETS: dict[str, Callable[[Rig], Iterable[Check]]] = {"file": indexed_file, "mongodb": mongodb}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to keep the generated inputs")
    parser.add_argument("--only", choices=SUBSETS, help="measure one kind of table (default: both)")
    parser.add_argument("--docjoin", required=True, help="the release binary")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every input's size (default: 1)")
    parser.add_argument("--runs", type=int, default=3, help="how often to time each job (default: 3)")
    args = parser.parse_args()
    if not shutil.which(args.docjoin):
        parser.error(f"--docjoin: {args.docjoin} is not a program")
    if not (0.01 <= args.scale <= 1000 and args.runs > 0):
        parser.error("--scale is from 0.01 to 1000, and --runs is at least 1")
    args.folder.mkdir(parents=True, exist_ok=True)
    rig = Rig(args.docjoin, args.folder, args.scale, args.runs, timeout_s=600, areas=None)
    misses = 0
    for subset in [args.only] if args.only else SUBSETS:
        for check in SUBSETS[subset](rig):
            figures = f"{check.figure_text():>11}{check.target_text():>12}  {check.verdict():6}"
            print(f"{subset:9}{check.name:36}{figures}{check.detail}".rstrip(), flush=True)
            misses += check.verdict() == "MISS"
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
