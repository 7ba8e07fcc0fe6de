"""Finds, pauses and forks a stored run."""

from msgspec.structs import replace

from tickwise.service.archive import FORKED, RUNS, Archive, Run
from tickwise.service.records import ensemble_in, snapshot_record
from tickwise.service.settings import CLUSTER_RUN, StoreSettings, check_run_name
from tickwise_infra.store import Store
from tickwise_learner.packing import unpack
from tickwise_learner.settings import changed
from tickwise_streamer.errors import InputError


def find_run(store: Store, settings: StoreSettings) -> Archive:
    """The run that is named, or else the only one, or else the cluster's."""
    names = [name for name, _ in store.times(RUNS)]
    name = settings.run or (names[0] if len(names) == 1 else CLUSTER_RUN)
    if name not in names:
        cure = f"Choose with --run from {', '.join(names)}." if names else "It is empty."
        raise InputError(f"The store has no run named {name}. {cure}")
    return Archive(store, name, settings)


def set_paused(archive: Archive, paused: bool) -> None:
    stored = _stored(archive)
    archive.update_run(lambda run: replace(run or stored, paused=paused))


def fork(
    archive: Archive, name: str, symbol: str | None, until: int, seed: int | None
) -> dict[str, int | None]:
    """Begin a run from each symbol's last kept snapshot up to ``until``; return its time if any."""
    check_run_name(name)
    child = Archive(archive.store, name, archive.settings)
    if child.run():
        raise InputError(f"There is already a run named {name}. Choose another name.")
    kept = archive.store.times(archive.snapshots, [symbol] if symbol else None)
    newest = {key: version for (key, version), at in kept.items() if at <= until}
    if not newest:
        raise InputError("No kept snapshot matches. List them with: tickwise history snapshots")
    reseed = {} if seed is None else {"seed": seed}
    checkpoint = archive.checkpoint(0)
    defaults = changed(checkpoint.defaults if checkpoint else _stored(archive).settings, reseed)
    # An earlier fork to this name may have been cut short.
    archive.store.remove(child.snapshots, archive.store.times(child.snapshots))
    for record in archive.store.get(archive.snapshots, list(newest.items())):
        ensemble = ensemble_in(record)
        if reseed:
            ensemble.set(**reseed)
        archive.store.append(child.snapshots, [snapshot_record(ensemble, FORKED)])
    child.update_run(lambda _: Run(settings=defaults, parent=archive.name))
    return {key: kept[key, newest[key]] if key in newest else None for key, _ in kept}


def _stored(archive: Archive) -> Run:
    return unpack(next(archive.store.read(RUNS, archive.name)).data, Run)
