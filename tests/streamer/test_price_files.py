import bz2
import datetime as dt
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tickwise_streamer import clock
from tickwise_streamer.blocks import zstd
from tickwise_streamer.errors import InputError
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.sources import open_source, read_ticks
from tickwise_streamer.symbols import symbol_of_file

DATES = ["2024-01-29", "2024-01-30", "2024-01-31"]
CLOSES = clock.close_of(np.array(DATES, "datetime64[D]")).tolist()
PRICES = [1234.5, 1240.25, 1229.0]
PLAIN = "Date,Close\n2024-01-29,1234.5\n2024-01-30,1240.25\n2024-01-31,1229.0\n"


def rows(header, row, prices=PRICES):
    return header + "".join(row.format(*pair) + "\n" for pair in zip(DATES, prices, strict=True))


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("prices.csv", data)
    return buffer.getvalue()


def parquet(text):
    pl.read_csv(text.encode(), try_parse_dates=True).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        path = tmp_path / "acme.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        read.notices = []
        return list(open_source(path, SourceSettings(**settings), read.notices.append))

    return read


ORDINARY = {
    "old Mac lines": PLAIN.replace("\n", "\r"),
    "UTF-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "Windows euros": rows("Date;Close\n", "{};{} €").replace(".", ",").encode("cp1252"),
    "UTF-8 euros": rows("Date,Close\n", "{},€{}").encode("utf-8-sig"),
    "thousands": rows("Date,Close\n", '{},"${:,}"'),
    "German": rows("Datum;Schlusskurs\n", "{};{}", ["1.234,5", "1.240,25", "1.229"]),
    "spaces": rows("date   close\n", "  {}   {}"),
    "spaces and a symbol": rows("date symbol close\n", "{} ACME {}"),
    "midnight and a clock": rows("date,time,close\n", "{} 00:00:00,21:00,{}"),
    "day numbers under three header rows": "Price,Close\nTicker,KO\nDate,\n"
    + "".join(f"{45320 + day},{price}\n" for day, price in enumerate(PRICES)),
    "titles": "ACME Inc.\nSymbol:,ACME\nDownloaded,2024-02-01\n\n" + PLAIN + "\nSource: us\n",
    "comments": "# ACME, daily, in dollars\n" + PLAIN + "# a, b, c\n",
    "total row": PLAIN + "Average,1234.6\n",
    "header repeated": PLAIN.replace("5\n", "5\nDate,Close\n"),
    "newest first": "Date,Close\n" + "\n".join(reversed(PLAIN.split()[1:])),
    "shuffled": "Date,Close\n2024-01-30,1240.25\n2024-01-29,1234.5\n2024-01-31,1229\n",
    "quoted line ends": rows("Date,Note,Close\n", '{},"a\nb",{}'),
    "stray quote": rows("Date,Note,Close\n", '{},5" disk,{}'),
    "pandas index": ",Date,X\n0,2024-01-29,1234.5\n1,2024-01-30,1240.25\n2,2024-01-31,1229\n",
    "no header": rows("", "{},{}"),
    "bare bars": rows("", "{},1235,1250,1220,{},900"),
    "quotes": rows("date,bid,ask\n", "{},{}", [f"{p - 1},{p + 1}" for p in PRICES]),
    "quotes and no trades": rows("date,bid,ask,last\n", "{0},{1},{1},"),
    "date in parts": rows("year,month,day,close\n", "{},{}").replace("-", ","),
    "sizes beside": rows("when,KO,lots\n", "{},{}", ["1234.5,7", "1240.25,900", "1229,31"]),
    "numbered names": rows("date,1. open,4. close\n", "{},1.5,{}"),
    "angle brackets": rows("<TICKER>,<DATE>,<TIME>,<CLOSE>\n", "A,{},000000,{}").replace("-", ""),
    "local midnight": rows("Date,Close\n", "{} 00:00:00+09:00,{}"),
    "JSON Lines": rows("", '{{"T":"t","S":"KO","t":"{}","p":{},"c":["@"]}}\n'),
    "JSON": "[" + rows("", '{{"date":"{}","price":{}}},').rstrip(",\n") + "]",
    "gzip": gzip.compress(PLAIN.encode()),
    "bzip2": bz2.compress(PLAIN.encode()),
    "xz": lzma.compress(PLAIN.encode()),
    "zstd": zstd.compress(PLAIN.encode()),
    "zip": zipped(PLAIN),
    "Parquet": parquet(PLAIN),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_file_needs_no_flag(read, kind):
    [ticks] = read(ORDINARY[kind])
    assert (ticks.time.tolist(), ticks.price.tolist()) == (CLOSES, PRICES)


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame({"date": DATES, "close": PRICES}),
        {"date": np.array(DATES, "datetime64[D]"), "close": PRICES},
        [{"date": date, "close": price} for date, price in zip(DATES, PRICES, strict=True)],
        list(zip(DATES, PRICES, strict=True)),
        pd.Series(PRICES, pd.to_datetime(DATES)),
        pd.Series(PRICES, pd.to_datetime(DATES).tz_localize("Asia/Tokyo"), name="ACME"),
        pd.Series(PRICES, pd.to_datetime(CLOSES, utc=True).tz_convert("Europe/Paris")),
        pd.DataFrame({("Close", "KO"): PRICES, ("Open", "KO"): 1.0}, pd.to_datetime(DATES)),
        pd.DataFrame({"Date": DATES, "Close": pd.array(PRICES, "Float64")}),
        pd.DataFrame({"Date": pd.to_datetime(DATES), "Close": PRICES}).to_numpy(),
        pl.DataFrame({"date": DATES, "*": [b"\xff"] * 3, "close": PRICES}),
    ],
)
def test_frames_read_as_files_do(data):
    [ticks] = read_ticks(data)
    assert (ticks.time.tolist(), ticks.price.tolist()) == (CLOSES, PRICES)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("time", ["15:00:00", dt.time(15), dt.timedelta(hours=15)])
def test_a_frames_clock_is_added_to_its_date(frame, time):
    [ticks] = read_ticks(frame({"date": [dt.datetime(2024, 1, 29)], "time": [time], "px": [1.5]}))
    assert clock.iso(int(ticks.time[0])) == "2024-01-29T15:00:00Z"


def test_a_json_key_may_first_come_late(read):
    [ticks] = read('{"price":1.5}\n' * 200 + '{"price":1.5,"split":2}')
    assert ticks.split[-1] == 2


def test_prices_without_times_are_counted_off(read):
    lines = "\n".join(map(str, PRICES))
    counted = "t,price\n0,1234.5\n1,1240.25\n2,1229\n"
    assert read("Kurs\n" + lines.replace(".", ","))[0].price.tolist() == PRICES
    for [ticks] in (read_ticks(np.array(PRICES)), read(lines), read(f"KO\n{lines}"), read(counted)):
        assert (ticks.time.tolist(), ticks.price.tolist()) == (clock.untimed(0, 3).tolist(), PRICES)


@pytest.mark.parametrize(
    "text",
    [
        rows("Date,C,T\n", "{},{},7.5"),
        rows("Date,C.Open,C.Close,T.Open,T.Close\n", "{},1,{},1,7.5"),
        rows("Price,Close,Close\nTicker,C,T\nDate,,\n", "{},{},7.5"),
        rows("Ticker,C,C,T,T\nPrice,Open,Close,Open,Close\nDate,,,,\n", "{},1,{},1,7.5"),
        rows("date,ticker,close\n", "{0},C,{1}\n{0},T,7.5"),
    ],
)
def test_several_symbols(read, text):
    assert {t.symbol: t.price.tolist() for t in read(text)} == {"C": PRICES, "T": [7.5] * 3}
    assert [ticks.symbol for ticks in read(text, symbol="t")] == ["T"]
    with pytest.raises(InputError, match=r"no symbol 'X'\. Choose from C, T"):
        read(text, symbol="X")


def test_a_grown_copy_of_a_file_keeps_its_symbol():
    names = ["spy.csv", "a/SPY (1).csv.gz", "spy_history_to_2025-09-02.csv", "spy-1min-202501.txt"]
    assert {symbol_of_file(name) for name in names} == {"SPY"}
    names = ["s1.csv", "s2.csv", "1928.HK.csv", "2018.HK.csv", "RY.csv", "RY.TO.csv", "data.csv"]
    assert len({symbol_of_file(name) for name in names}) == len(names)


def test_flags_overrule_the_choice(read):
    text = rows("Date,Open,Close,Adj Close\n", "{},{},5.5,4.5")
    [ticks] = read(text, price_column="open", time_column="1", symbol="X")
    assert (ticks.symbol, ticks.price.tolist(), ticks.log_return) == ("X", PRICES, None)
    assert "price from 'Open'" in read.notices[0]
    assert read(text, adjusted_column="none")[0].log_return is None


def test_returns_are_adjusted_and_prices_are_as_traded(read):
    [ticks] = read(rows("Date,Close,Adj Close\n", "{},{}", ["100,40", "0,0", "55,44"]))
    assert ticks.price.tolist() == [100, 0, 55]
    assert ticks.log_return == pytest.approx([np.nan, np.nan, np.log(1.1)], nan_ok=True)


def test_a_trades_number_is_not_its_time(read):
    [ticks] = read('{"s":"ETHUSDT","t":1500000000,"p":"2.5","T":1709251201000}')
    assert (ticks.symbol, ticks.time[0]) == ("ETHUSDT", 1709251201 * 10**9)


def test_a_close_given_twice_is_one_tick(read):
    [ticks] = read(PLAIN + PLAIN)
    assert not ticks.rank.any()


@pytest.mark.parametrize("cell", ["", "null", "N/A", ".", "NaN", " "])
def test_an_empty_price_is_skipped_and_counted(read, cell):
    [ticks] = read(PLAIN.replace("1240.25", cell))
    assert ticks.price.tolist() == [1234.5, 1229]
    assert "empty prices: 1" in read.notices[-1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("Date,Close\n", "no rows"),
        (PLAIN.replace("1234.5", "abc"), "line 2: 'abc' in column 'Close' is not a number"),
        ("Title\n\n" + PLAIN.replace("1229.0", "inf"), "line 6: 'inf'"),
        (rows("Date,Close\n", "{},{}", "abc"), "line 2: 'a'"),
        ("1.5\n1.6\nabc\n1.7\n", "line 3: 'abc'"),
        ("2024-01-29,abc\n2024-01-30,1.5\n2024-01-31,1.6\n", "line 1: 'abc'"),
        (rows("Date,Note,Close\n", '{},"a\nb",{}', [1.5, 1.6, "x"]), "line 6: 'x'"),
        (PLAIN.replace("1240.25", "1,240.25"), "line 3: there are more than 2 cells"),
        (PLAIN.replace("2024-01-30", "soon"), "line 3: 'soon' in column 'Date' is not a date"),
        (PLAIN.replace("01-31", "02-31"), "line 4: '2024-02-31'"),
        (PLAIN.replace("2024-01-31", "9999-01-31"), "line 4: '9999-01-31'"),
        (rows("Date,Close\n", '{},"1,234"'), "--decimal point"),
        (rows("Date,Open,Volume\n", "{},{},5"), "--price-column Open"),
        (rows("Date,Close,Close\n", "{},{},5"), "--price-column Close"),
        (rows("Date,Firm,Close\n", "{0},a,{1}\n{0},b,50\n{0},c,7"), "--symbol-column"),
        (rows("Date,Return\n", "{},0.01"), "found no prices"),
        ("20240129 120000;1.5\n20240129 120100;1.51\n", "--timezone UTC"),
        ('{"t":"2024-01-29","p":1}\n\n{"t":', "line 3: this is not a JSON object"),
        (gzip.compress(PLAIN.encode())[:-12], "cannot be read"),
        ("[{}]", "no plain columns"),
        ("^$\nnull", "no row has a price"),
        (b"PAR1 and no more", "cannot be read"),
        (bytes(range(256)), "not text"),
        (rows("Date,Close\n", "{},{}", [1.5, '"1.6', 1.7]), "line 3: a quotation mark is unclosed"),
        ("time,price\n1.70673E+12,1.5\n1.70673E+12,1.6\n", "line 2: '1.70673E+12'"),
        ('{"p":1.5}\n[1.6]\n', "line 2: this is not a JSON object"),
        ('{"p":' + "[" * 10**6 + "]" * 10**6 + "}", "line 1: this is not a JSON object"),
        (zipped(PLAIN).replace(b"\x14\x03\x14", b"\x14\x03\x4b"), "cannot be read"),
        ("a," * 10_000, "over 10,000 columns"),
        ("a," * 500 + "close" + "\n" * 9999, "most rows lack most of the columns"),
        ("(" * 100_000 + ",close\n1,x", "line 2: 'x'"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_bad_file_gets_one_line_with_the_cause(read, content, cause):
    with pytest.raises(InputError, match=r"\A.*acme\.csv.*\Z") as refusal:
        read(content)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [
        ("absent.csv", {}, "No such file"),
        ("a\0b", {}, "null byte"),
        (np.ones((1, 10**6)), {}, "over 10,000 columns"),
        (".", {}, "directory"),
        ("kraken:BTC", {}, "no feed named 'kraken'"),
        ([], {}, "empty"),
        ([1.5], {"colour": 1}, "colour"),
        ([1.5], {"timezone": "Mars"}, "no time zone"),
        ({"a": [1.5]}, {"price_column": "b"}, "no column is named 'b'"),
    ],
)
def test_a_bad_source_or_setting_is_refused(source, settings, cause):
    with pytest.raises(InputError, match=cause):
        read_ticks(source, **settings)


def test_listed_splits_mark_the_first_tick_of_their_day(read, tmp_path):
    splits = tmp_path / "splits.csv"
    splits.write_text(
        "symbol,date,ratio\nacme,2024-01-30,3:2\nKO,2024-01-31,2\nACME,2020-01-01,7\n"
    )
    for text in (PLAIN, rows("time,price\n", "{}T14:30:00Z,{}")):
        [ticks] = read(text, splits=str(splits))
        assert ticks.split == pytest.approx([np.nan, 1.5, np.nan], nan_ok=True)
    assert read(PLAIN, splits="none")[0].split.tolist() == [1, 1, 1]
    splits.write_text("date,ratio\n2024-01-30,0\n")
    with pytest.raises(InputError, match="line 2: '0' is no ratio"):
        read(PLAIN, splits=str(splits))
