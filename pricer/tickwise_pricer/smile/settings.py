"""What users may set about the formula search."""

import math
from typing import Annotated

from msgspec import Meta, Struct

from tickwise_streamer.errors import InputError


class SearchSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_parameters: Annotated[
        int, Meta(ge=1, le=24, description="The most fitted numbers in a formula.")
    ] = 12
    max_size: Annotated[
        int, Meta(ge=1, le=200, description="The most numbers, variables and operations in it.")
    ] = 72
    seconds: Annotated[
        float | None,
        Meta(description="Processor time to search for.  [default: 20, unless --fits is given]"),
    ] = None
    fits: Annotated[
        int | None,
        Meta(description="Formulas to try. With a seed, this repeats a search exactly."),
    ] = None
    forecast_structure: Annotated[
        bool, Meta(description="Learn most from the earlier searches whose quotes were most alike.")
    ] = False
    seed: Annotated[int, Meta(ge=0, description="The seed of the search.")] = 0

    def __post_init__(self) -> None:
        for name, budget in ("seconds", self.seconds), ("fits", self.fits):
            if budget is not None and not 0 < budget < math.inf:
                raise InputError(f"Give a positive number of {name}, not {budget}.")
