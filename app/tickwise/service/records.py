"""Ensembles, ticks and chains as a store's records."""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import msgspec

from tickwise_infra.store import Record
from tickwise_learner.ensemble import Ensemble
from tickwise_learner.packing import pack, unpack
from tickwise_pricer.estimates import Chain
from tickwise_pricer.settings import PricerSettings
from tickwise_streamer.clock import iso
from tickwise_streamer.errors import InputError
from tickwise_streamer.ticks import Ticks

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Content = TypeVar("Content", Ticks, Chain)

_TERMS_BITS = 20


def snapshot_record(ensemble: Ensemble, version: int) -> Record:
    return Record(ensemble.symbol, version, ensemble.status().time, ensemble.snapshot())


def ticks_record(ticks: Ticks, version: int) -> Record:
    return Record(ticks.symbol, version, int(ticks.time.max()), zstd.compress(pack(ticks)))


def chain_record(chain: Chain, settings: PricerSettings) -> Record:
    """One forecast may be priced on several terms, but is kept once on each."""
    terms = zlib.crc32(msgspec.json.encode((settings, chain.market))) % 2**_TERMS_BITS
    version = chain.revision << _TERMS_BITS | terms
    return Record(chain.symbol, version, chain.time, zstd.compress(pack(chain)))


def ensemble_in(record: Record) -> Ensemble:
    with _naming(record):
        return Ensemble.restore(record.data)


def content_of(record: Record, kind: type[Content]) -> Content:
    with _naming(record):
        return unpack(zstd.decompress(record.data), kind)


@contextmanager
def _naming(record: Record) -> Iterator[None]:
    try:
        yield
    except (InputError, zstd.ZstdError) as error:
        what = f"{record.key} at {iso(record.time)}"
        raise InputError(f"Cannot read what the store has of {what}: {error}") from error
