import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from tickwise_streamer import clock
from tickwise_streamer.errors import InputError


@pytest.mark.parametrize(
    ("date", "calendar", "close"),
    [
        ("2025-03-07", None, "2025-03-07T21:00:00Z"),
        ("2025-03-10", None, "2025-03-10T20:00:00Z"),
        ("2025-11-28", "XNYS", "2025-11-28T18:00:00Z"),
        ("2025-03-10", "XLON", "2025-03-10T16:30:00Z"),
        ("2025-03-31", "LSE", "2025-03-31T15:30:00Z"),
        ("2025-03-08", "24/7", "2025-03-08T23:59:59Z"),
        ("1900-01-05", "XNYS", "1900-01-05T21:00:00Z"),
        ("2250-01-04", "XNYS", "2250-01-04T21:00:00Z"),
    ],
)
def test_a_date_means_its_close(date, calendar, close):
    [time] = clock.close_of(np.array([date], "datetime64[D]"), calendar)
    assert clock.iso(int(time)) == close
    assert clock.to_time(date, calendar) == time


def test_sessions_know_holidays_and_half_days():
    monday = int(np.datetime64("2025-11-24").astype(int))
    hours_early = clock.sessions(monday, 7, "XNYS") / clock.HOUR
    np.testing.assert_array_equal(hours_early, [0, 0, 0, np.nan, 3, np.nan, np.nan])
    assert np.isfinite(clock.sessions(monday, 7, "24/5")).sum() == 5
    assert np.isfinite(clock.sessions(monday, 7, "24/7")).all()


@pytest.mark.parametrize(
    "moment",
    [
        "2025-09-02T15:30:00-04:00",
        "2025-09-02 19:30",
        dt.datetime(2025, 9, 2, 15, 30, tzinfo=ZoneInfo("America/New_York")),
        np.datetime64("2025-09-02T19:30"),
        pd.Timestamp("2025-09-02 19:30"),
        1756841400 * 10**9,
        1756841400.0,
    ],
)
def test_every_way_to_write_a_time(moment):
    assert clock.to_time(moment) == 1756841400 * 10**9


@pytest.mark.parametrize(
    "moment", ["soon", 1e18, pd.NaT, "9999-01-01", "9999-01-01T10:00Z", 10**30]
)
def test_a_bad_time_is_refused(moment):
    with pytest.raises(InputError):
        clock.to_time(moment)


def test_an_unknown_calendar_is_refused():
    with pytest.raises(InputError, match="XNYS"):
        clock.check_calendar("MOON")


def test_untimed_rows_rise_and_stay_in_the_past():
    times = clock.untimed(0, 20_000).tolist()
    assert [clock.next_untimed(time) for time in times[:-1]] == times[1:]
    assert all(map(clock.could_be_untimed, times))
    assert times[252] - times[0] == clock.YEAR
    assert clock.iso(clock.untimed_row(10**8)) < "2025"
