"""The feeds, against a server on loopback that replays messages."""

import json
import logging
import threading
from contextlib import ExitStack, suppress

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tickwise_streamer import live
from tickwise_streamer.errors import InputError
from tickwise_streamer.feeds import binance, coinbase
from tickwise_streamer.settings import SourceSettings
from tickwise_streamer.sources import open_source

LISTEN, STAY = "wait for the client to speak", "stay connected and silent"
SERVER_LOG = logging.Logger("server", logging.CRITICAL)


class Venue:
    """Plays one script to each connection, and then closes the source."""

    def __init__(self, cleanup):
        self.cleanup, self.heard, self.notices = cleanup, [], []

    def play(self, spec, *scripts, **options):
        self.scripts = list(scripts)
        server = serve(self.handle, "127.0.0.1", 0, logger=SERVER_LOG, **options)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.cleanup.callback(server.shutdown)
        settings = SourceSettings(feed_url=f"ws://127.0.0.1:{server.socket.getsockname()[1]}")
        self.source = open_source(spec, settings, self.notices.append)
        (deadline := threading.Timer(20, self.source.close)).start()
        self.cleanup.callback(deadline.cancel)
        ticks = {}
        for batch in self.source:
            rows = zip(batch.time.tolist(), batch.rank.tolist(), batch.price.tolist(), strict=True)
            ticks.setdefault(batch.symbol, []).extend(rows)
        return ticks

    def handle(self, connection):
        if not self.scripts:
            self.source.close()
            return
        with suppress(ConnectionClosed):
            for step in self.scripts.pop(0):
                if step in (LISTEN, STAY):
                    self.heard.append(json.loads(connection.recv(20)))
                else:
                    connection.send(step if isinstance(step, str) else json.dumps(step))


@pytest.fixture
def venue(monkeypatch):
    monkeypatch.setattr(live, "FIRST_PAUSE", 0.01)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("APCA_API_KEY_ID", "made-up-key")
    monkeypatch.setenv("APCA_API_SECRET_KEY", "made-up-secret")
    with ExitStack() as cleanup:
        yield Venue(cleanup)


@pytest.fixture
def recorded(market_data):
    return lambda name: (market_data / "feeds" / f"{name}.jsonl").read_text().splitlines()


def trade(number, price="1.5", time=1741014000104):
    return {"e": "trade", "s": "ETHUSDT", "t": number, "p": price, "T": time}


def test_binances_recording(venue, recorded):
    ticks = venue.play("binance:nknusdt,LRCBTC", [LISTEN, *recorded("binance_captured_server")])
    assert ticks == {
        "NKNUSDT": [(1633998523963 * 10**6, 0, 0.3528)],
        "LRCBTC": [(1633998534486 * 10**6, 0, 0.00000638)],
    }
    assert venue.heard[0]["params"] == ["nknusdt@trade", "lrcbtc@trade"]
    assert venue.source.counts["unreadable"] == 0


def test_coinbases_recording(venue, recorded):
    products = json.loads(recorded("coinbase_captured_client")[0])["product_ids"]
    messages = recorded("coinbase_captured_server")
    ticks = venue.play("coinbase:" + ",".join(products), [LISTEN, *messages])
    assert (len(ticks), sum(map(len, ticks.values())), len(ticks["SKL-USD"])) == (8, 97, 52)
    assert ticks["SKL-USD"][0] == (1618677817_121358000, 0, 0.791)
    assert ticks["SKL-USD"][-1][2] == 0.7902
    assert venue.source.counts["missed"] == 0


def test_alpacas_messages(venue, recorded):
    connected, authenticated, *rest = recorded("alpaca_written_server")
    ticks = venue.play("alpaca:MSFT,KO", [connected, LISTEN, authenticated, LISTEN, *rest])
    assert ticks["MSFT"] == [(1741014000_123456789, 0, 395.1), (1741014001 * 10**9, 0, 395.12)]
    assert ticks["KO"][0][2] == 71
    assert venue.heard == [
        {"action": "auth", "key": "made-up-key", "secret": "made-up-secret"},
        {"action": "subscribe", "trades": ["MSFT", "KO"]},
    ]


def test_a_feed_resubscribes_drops_repeats_and_counts_gaps(venue):
    first = [
        LISTEN,
        trade(1),
        "not JSON",
        trade(2, "nan"),
        [],
        trade(2),
        {"e": "serverShutdown"},
        STAY,
    ]
    ticks = venue.play("binance:ETHUSDT", first, [LISTEN, trade(2), trade(6)])
    assert [rank for _, rank, _ in ticks["ETHUSDT"]] == [0, 1, 2]
    assert venue.heard[0] == venue.heard[1]
    counts = venue.source.counts
    assert (counts["missed"], counts["repeated"], counts["unreadable"]) == (3, 1, 3)
    assert "binance: ETHUSDT has missed trades: 3 so far." in venue.notices


def test_absurd_messages_are_counted_and_passed_over(venue):
    absurd = ["[" * 100_000, trade(1, True), trade(-1), trade(10**30), trade(1, time="9999-01-01")]
    ticks = venue.play("binance:ETHUSDT", [LISTEN, *absurd, trade(1)])
    assert len(ticks["ETHUSDT"]) == 1
    assert venue.source.counts["unreadable"] == len(absurd)


def test_trades_go_on_when_their_numbering_restarts(venue):
    later = 1741014999000
    script = [LISTEN, trade(900), trade(1, time=later), trade(1, time=later), trade(2, time=later)]
    assert len(venue.play("binance:ETHUSDT", script)["ETHUSDT"]) == 3
    assert (venue.source.counts["repeated"], venue.source.counts["missed"]) == (1, 0)


def test_pauses_double_while_connections_fail(venue):
    venue.play("binance:ETHUSDT", [], [], [])
    assert [notice.split()[-2] for notice in venue.notices[:3]] == ["0.01", "0.02", "0.04"]


def test_heartbeats_reveal_lost_trades_and_a_dead_connection(venue, monkeypatch):
    monkeypatch.setattr(coinbase.Dialect, "longest_silence", 0.5)
    beats = [{"type": "heartbeat", "product_id": "A-B", "last_trade_id": n} for n in (10, 14)]
    venue.play("coinbase:A-B", [LISTEN, *beats, STAY])
    assert venue.source.counts["missed"] == 4
    assert any("heartbeats have stopped" in notice for notice in venue.notices)


def test_what_a_retry_cannot_cure_ends_the_feed(venue):
    refusal = {"type": "error", "message": "Failed to subscribe", "reason": "X is not valid"}
    with pytest.raises(InputError, match="coinbase: X is not valid"):
        venue.play("coinbase:X", [LISTEN, refusal, STAY])
    with pytest.raises(InputError, match="451"):
        venue.play("binance:X", process_request=lambda connection, _: connection.respond(451, ""))


def test_a_mistyped_symbol_is_named(venue, monkeypatch):
    monkeypatch.setattr(live, "FIRST_TRADE_SECONDS", 1)
    monkeypatch.setattr(binance.Dialect, "longest_silence", 2)
    venue.play("binance:ETHUSDT,ETHUSTD", [LISTEN, trade(1), STAY])
    assert "no trade of ETHUSTD in 1 s" in venue.notices[0]
    with pytest.raises(InputError, match="as in BTCUSDT"):
        open_source("binance:BTC-USD")


def test_no_key_appears_in_a_log_or_an_error(venue, caplog):
    caplog.set_level(logging.DEBUG)
    scripts = [
        [
            [{"T": "success", "msg": "connected"}],
            LISTEN,
            [{"T": "error", "code": code, "msg": text}],
        ]
        for code, text in ((406, "made-up-key is in use"), (402, "made-up-secret is wrong"))
    ]
    with pytest.raises(InputError, match=r"is wrong\. Check APCA_API_KEY_ID") as refusal:
        venue.play("alpaca:KO", *scripts)
    assert "is in use" in venue.notices[0]
    assert "made-up" not in f"{refusal.value}{venue.notices}{caplog.text}"


def test_a_feed_asks_for_what_it_lacks(monkeypatch):
    monkeypatch.delenv("APCA_API_KEY_ID", raising=False)
    for spec, cure in (("alpaca:KO", "APCA_API_KEY_ID"), ("binance:", "binance:BTCUSDT")):
        with pytest.raises(InputError, match=cure):
            open_source(spec)
