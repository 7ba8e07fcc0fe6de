"""Snapshots and forecasts that this version did not write never reach a kernel."""

import zlib

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tickwise_learner import packing
from tickwise_learner.ensemble import Ensemble, Snapshot
from tickwise_learner.feedback import PITS, WINDOW
from tickwise_learner.forecast import Forecast
from tickwise_learner.learning import PROGRESS
from tickwise_learner.network import Shape
from tickwise_learner.packing import pack, unpack
from tickwise_learner.steps import Mark
from tickwise_learner.volatility import FILTER
from tickwise_streamer import screening
from tickwise_streamer.errors import InputError
from tickwise_streamer.sources import read_ticks

KINDS = [Snapshot, Forecast]


@pytest.fixture(scope="module")
def packed():
    ensemble = Ensemble("A")
    for ticks in read_ticks("sim:gbm?every=minute&ticks=500"):
        ensemble.learn_ticks(ticks)
    return {Snapshot: ensemble.snapshot(), Forecast: pack(ensemble.forecast())}


def refusal(data, kind):
    with pytest.raises(InputError) as caught:
        unpack(data, kind)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("kind", KINDS)
def test_a_flipped_bit_is_refused_wherever_it_is(packed, kind):
    data = packed[kind]
    for place in [*range(0, len(data), 37), *range(-8, 8)]:
        damaged = bytearray(data)
        damaged[place] ^= 1 << place % 8
        assert "damaged" in refusal(bytes(damaged), kind)


@given(st.sampled_from(KINDS), st.floats(0, 1), st.integers(0, 10**5), st.binary(max_size=9))
def test_bytes_cut_out_or_put_in_are_refused(packed, kind, share, cut, inserted):
    data = packed[kind]
    place = int(share * len(data))
    damaged = data[:place] + inserted + data[place + cut :]
    assert damaged == data or refusal(damaged, kind)


@pytest.mark.parametrize("data", [b"", bytes(4), bytes(4096), b'{"symbol": "A"}'])
def test_blank_or_foreign_bytes_are_refused(data):
    refusal(data, Snapshot)


def test_an_edit_that_is_still_well_formed_is_refused(packed):
    body, checksum = packed[Forecast][:-4], packed[Forecast][-4:]
    version, forecast = msgspec.msgpack.decode(body)
    forecast["model"]["shape"][0] = np.iinfo(np.int32).max
    assert "damaged" in refusal(msgspec.msgpack.encode((version, forecast)) + checksum, Forecast)


def test_one_kind_is_not_taken_for_another(packed):
    assert "Cannot read this snapshot" in refusal(packed[Forecast], Snapshot)


@pytest.mark.parametrize(("step", "age"), [(1, "a newer"), (-1, "an older")])
def test_another_format_is_named(monkeypatch, step, age):
    with monkeypatch.context() as patch:
        patch.setattr(packing, "FORMAT", packing.FORMAT + step)
        data = Ensemble().snapshot()
    assert f"needs {age} Tickwise" in refusal(data, Snapshot)


def outline(value):
    """The names of the fields, and each array's type and number of dimensions."""
    if isinstance(value, dict):
        # A new setting has a default, and so needs no new format.
        return {name: outline(each) for name, each in value.items() if name != "settings"}
    if isinstance(value, list) and value and isinstance(value[-1], bytes):
        return value[0], len(value[1])
    return None


def test_the_layout_does_not_change_without_the_format(packed):
    records = [FILTER, PROGRESS, WINDOW, PITS, screening.STATE, screening.HELD]
    layout = [outline(msgspec.msgpack.decode(data[:-4])[1]) for data in packed.values()]
    layout += [record.descr for record in records] + [Shape._fields, Mark._fields]
    assert (packing.FORMAT, zlib.crc32(repr(layout).encode())) == (1, 3055379535)
