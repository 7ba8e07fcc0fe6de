"""Fifty faults on a real broker and database. It takes some minutes.

Usage: python benchmarks/faults.py [FAULTS [SEED]]
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from chaos import FAULTS, survive
from services import Cluster, Servers


def main(faults: int = 50, seed: int = 1) -> None:
    began = time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        Servers(Path(folder) / "servers") as servers,
        Cluster(servers, folder) as cluster,
    ):
        kinds = [*FAULTS, ("add", "learner"), ("remove", "learner")]
        found = survive(cluster, kinds, faults, seed)
    print(
        f"{faults} faults in {time.monotonic() - began:.0f} s. The ensembles equal the embedded "
        f"run's after {found['ticks']:,} ticks, the subscriber's {found['chains']:,} chains came "
        f"once and in order, and the slowest SIGTERM took {found['slowest exit']:.1f} s."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
