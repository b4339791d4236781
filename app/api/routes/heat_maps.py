"""A window of a job's 1-RDM, small enough to draw whatever the chain's length."""

from pathlib import Path
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from app.api.sending import send_of_result
from app.api.service import TheService
from polyrdm.analysis.maps import magnitudes
from polyrdm.chain import Chain
from polyrdm.errors import InputError
from polyrdm.family import MAX_BLOCKS
from polyrdm.result.file import ResultFile
from polyrdm.types import Ints, Name

router = APIRouter(tags=["results"])

USUAL_ORBITALS, MOST_ORBITALS = 1280, 4096
Index = Annotated[int, Query(ge=0, le=MAX_BLOCKS)]


class HeatMap(BaseModel):
    family: str | None = Field(description="Null for a structure, whose blocks are its atoms")
    blocks: int = Field(description="Of the whole chain; the other fields describe the window")
    first: int
    first_atom: int
    sequence: list[str]
    distances: list[float]
    block_starts: list[int] = Field(description="The first orbital of each block, and then their number")
    orbitals_per_pixel: int
    log10: list[list[float]] = Field(description="Of the largest element in each pixel, from -9")


@router.get(
    "/v1/jobs/{id}/heat_map",
    summary="Show the sizes of the 1-RDM's elements on a run of blocks",
    response_model=HeatMap,
)
async def get_heat_map(
    id: Name,
    service: TheService,
    first: Index = 0,
    count: Annotated[int | None, Query(ge=1, le=MAX_BLOCKS, description="Of blocks")] = None,
    row: Index = 0,
) -> Response:
    return await send_of_result(service, id, _heat_map, first, count, row)


def _heat_map(path: Path, first: int, count: int | None, row: int) -> HeatMap:
    with ResultFile(path) as file:
        (row,) = file.frames.rows(row)
        layout, structure = file.layout("rdm1", row), file.frames[row]
        stop = _stop(layout.starts, first, count)
        pixels = magnitudes(
            file.stored("rdm1", row, *layout.rows[[first, stop]]).among(np.arange(first, stop))
        )
    chain = structure if isinstance(structure, Chain) else None
    return HeatMap(
        family=chain.family.name if chain else None,
        blocks=len(layout.sizes),
        first=first,
        first_atom=structure.first_atoms[first],
        sequence=list(chain.sequence if chain else structure.elements)[first:stop],
        distances=chain.distances[first : stop - 1].tolist() if chain else [],
        block_starts=(layout.starts[first : stop + 1] - layout.starts[first]).tolist(),
        orbitals_per_pixel=pixels["orbitals_per_pixel"],
        log10=pixels["series"]["log10"],
    )


def _stop(starts: Ints, first: int, count: int | None) -> int:
    """One past the window's last block."""
    if first >= (blocks := len(starts) - 1):
        raise InputError("first", f"the chain has no such block; give 0 to {blocks - 1}")

    def fitting(orbitals: int) -> int:
        return max(int(np.searchsorted(starts, starts[first] + orbitals, side="right")) - 1, first + 1)

    stop = fitting(USUAL_ORBITALS) if count is None else min(first + count, blocks)
    if stop > (last := fitting(MOST_ORBITALS)):
        raise InputError(
            "count", f"a map is limited to {MOST_ORBITALS} orbitals; give {last - first} or fewer"
        )
    return stop
