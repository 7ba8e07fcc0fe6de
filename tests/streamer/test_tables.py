import io

import numpy as np
import pandas as pd
import pytest

from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.tables import read_table, write_csv
from tickwise_streamer.times import read_times


def times(*cells, **settings):
    found = read_times(read_table({"t": list(cells)}), "t", SourceSettings(**settings))
    return pd.to_datetime(found.time).tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "2024.01.31", "20240131", 20240131, "45322", " 2024-01-31 "),
        *("1/31/2024", "31/01/2024", "31.01.2024", "1/31/24", "31-Jan-24", "31 January 2024"),
        *("Jan 31, 2024", "Wed Jan 31 2024", "2024-01-31 00:00:00-05:00", "1706659200"),
        *("2024-01-31T21:00:00Z", "2024-01-31 21:00", "1/31/2024 4:00:00 PM EST", "45322.875"),
        *("2024-01-31T22:00:00.000+0100", "2024-01-31 16:00:00 America/New_York"),
        *("20240131 210000000", "20240131210000", 1706734800, 1706734800000.0, "1706734800.0"),
    ],
)
def test_spellings_of_one_close(cell):
    assert times(cell) == [pd.Timestamp("2024-01-31 21:00")]


def test_spellings_may_vary_from_row_to_row():
    fractions = [".123", ".123456", ".1", "", ".123456789", ".12", ".1234567"]
    cells = [f"2024-03-10T01:59:59{part}{zone}" for zone in ("Z", "-04:00") for part in fractions]
    assert times(*cells) == [pd.Timestamp(cell).tz_convert(None) for cell in cells]


def test_dates_in_doubt_are_refused_until_a_format_is_given():
    cells = ["01/02/2024", "01/03/2024", "01/04/2024"]
    with pytest.raises(InputError, match=r"row 1: .* --date-format %m/%d/%Y"):
        times(*cells)
    assert [time.month for time in times(*cells, date_format="%d/%m/%Y")] == [2, 3, 4]
    assert [time.month for time in times(*cells, "01/13/2024")] == [1] * 4
    assert times("12/01/2023", "11/01/2023", "01/01/2024")[0].month == 12


def test_a_zone_is_followed_through_both_clock_changes():
    true = pd.date_range("2024-03-09", "2024-11-05", freq="10min", tz="America/Chicago")
    cells = true.strftime("%Y-%m-%d %H:%M")
    assert times(*cells, timezone="America/Chicago") == true.tz_convert(None).tolist()


def test_times_that_fill_new_yorks_session_are_taken_as_its_own():
    for start in ("09:30", "14:30"):
        cells = pd.date_range(f"2024-01-31 {start}", periods=390, freq="min").astype(str)
        assert times(*cells)[0] == pd.Timestamp("2024-01-31 14:30")


def test_a_table_of_contracts(tmp_path):
    path = tmp_path / "contracts.csv"
    path.write_text("My book;;\n\n Right ;Strike Price (€);rate\nput;1.200,5;4%\n;;\ncall;;x\n")
    table = read_table(path, known=["right", "strike price"])
    assert table.texts(table.require("right")) == ["put", "call"]
    strikes = table.numbers(table.find("strike", "strike_price"))
    assert strikes == pytest.approx([1200.5, np.nan], nan_ok=True)
    assert table[:1].numbers("rate") == [0.04]
    with pytest.raises(InputError, match="line 6: 'x'"):
        table.numbers("rate")
    with pytest.raises(InputError, match="no column is named 'years'"):
        table.require("years")


def test_written_text_never_runs_as_a_formula():
    write_csv({"symbol": ["=1+1", "@a", "a,b"], "price": [-1.5, 2.0, 3.0]}, file := io.BytesIO())
    assert file.getvalue() == b"symbol,price\n'=1+1,-1.5\n'@a,2.0\n\"a,b\",3.0\n"
