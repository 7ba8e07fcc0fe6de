"""History, and tables as replies."""

import io
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import polars as pl
from starlette.responses import Response

from tickwise.service import history as stored
from tickwise.service.archive import Archive
from tickwise.service.settings import StoreSettings
from tickwise.web.board import Board
from tickwise.web.requests import Past
from tickwise_infra.http.endpoints import JSON, Refusal
from tickwise_infra.stores import open_store
from tickwise_pricer.estimates import decode
from tickwise_streamer.tables import write_csv


def history(board: Board, settings: StoreSettings, query: Past) -> Response:
    wanted = stored.Selection.between(query.symbol, query.since, query.until)
    if settings.store and settings.run:
        with closing(open_store(settings.store, create=False)) as store:
            frames = getattr(stored, query.table)(Archive(store, settings.run, settings), wanted)
            frame = _first_rows(frames, query.limit)
    else:
        frame = _first_rows(_remembered(board, query.table, wanted), query.limit)
    if query.format == "csv":
        return csv_of(frame)
    times = pl.selectors.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return Response(frame.with_columns(times).write_json(), media_type=JSON)


def frame_of(rows: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None).drop("boundary", strict=False)


def csv_of(frame: pl.DataFrame) -> Response:
    file = io.BytesIO()
    write_csv(frame, file)
    return Response(file.getvalue(), media_type="text/csv")


def _first_rows(frames: Iterator[pl.DataFrame], limit: int) -> pl.DataFrame:
    taken, count = [], 0
    for frame in frames:
        taken.append(frame)
        if (count := count + len(frame)) >= limit:
            break
    return pl.concat(taken, how="diagonal_relaxed").head(limit) if taken else pl.DataFrame()


def _remembered(board: Board, table: str, wanted: stored.Selection) -> Iterator[pl.DataFrame]:
    if table not in ("estimates", "prices"):
        raise Refusal(409, f"Only a store keeps {table}. Start with --store.")
    for listing in board.chosen(wanted.symbol):
        if table == "prices":
            with board.lock:
                trail = [each for each in listing.trail if wanted.since <= each[0] <= wanted.until]
            rows = [{"time": at, "symbol": listing.symbol, "price": price} for at, price in trail]
            yield from [stored.timed_frame(rows)] if rows else []
        else:
            events, _ = board.events.since(0, listing.symbol)
            for chain in (decode(each.data) for each in events if each.kind == "chain"):
                if not chain.refreshed and wanted.since <= chain.time <= wanted.until:
                    yield from stored.chain_frames(chain)
