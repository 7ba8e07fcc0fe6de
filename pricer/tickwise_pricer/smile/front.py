"""What a search finds, and its saved form."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from tickwise_pricer.smile.arbitrage import Region
from tickwise_pricer.smile.formula import Formula
from tickwise_pricer.smile.structure import FEATURES, Example
from tickwise_streamer.errors import InputError

MAX_BYTES = 1 << 24
_Feature = Annotated[float, msgspec.Meta(ge=-1e3, le=1e3)]


class Found(msgspec.Struct, frozen=True):
    formula: Formula
    rmse: float
    """On the quotes that it was fitted to."""
    structure: Annotated[list[str], msgspec.Meta(max_length=200)]
    """Its primitives, parents first."""


class Front(msgspec.Struct, frozen=True):
    """Formulas in rising number of parameters, each better than the last by more than chance."""

    format: Literal[1]
    found: Annotated[list[Found], msgspec.Meta(min_length=1, max_length=32)]
    region: Region
    features: Annotated[list[_Feature], msgspec.Meta(min_length=FEATURES, max_length=FEATURES)]
    seed: int
    fits: int

    @property
    def best(self) -> Formula:
        return self.found[-1].formula

    def examples(self) -> list[Example]:
        """The best few formulas, for a later search to learn from."""
        return [Example(self.features, f.structure, f.formula.weights) for f in self.found[-3:]]

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def load(path: str | Path) -> Front:
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MB. Give a file written by --save.")
    try:
        return msgspec.json.decode(data, type=Front)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}. Give a file written by this version.") from None
