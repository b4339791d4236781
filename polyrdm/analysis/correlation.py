"""A correlated chain's energy by pair of blocks, and its pair density about a point."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from pyscf.data.nist import BOHR

from polyrdm.analysis.base import Datasets, Infos, Models, Report
from polyrdm.analysis.maps import Map
from polyrdm.chain import Chain
from polyrdm.cost import Cost
from polyrdm.downloads.cube import density
from polyrdm.errors import InputError
from polyrdm.level import Level
from polyrdm.prediction import predict
from polyrdm.properties import check_properties
from polyrdm.properties.correlation import correlation, hole
from polyrdm.result import Result
from polyrdm.types import Floats

_ALONG, _ACROSS, _STEP = 4.0, 2.5, 0.05
"""Ångström: how far the picture reaches from the point, and the side of a pixel."""
_FARTHEST = 2.5


class Correlation(Map):
    """The picture's plane holds the point, and runs along the chain."""

    analysis: Literal["correlation"] = "correlation"
    point: list[Annotated[float, Field(allow_inf_nan=False)]] | None = Field(
        None, min_length=3, max_length=3, description="x, y, z in ångström; by default, in the middle bond"
    )
    plane: Literal["xz", "yz"] = "xz"

    def check(self, infos: Infos, datasets: Datasets) -> Cost:
        cost, (chain, level) = super().check(infos, datasets), self._subject(infos, datasets)
        if not level.correlated:
            raise InputError(
                "model" if self.model else "dataset", f"{level.method} has no 2-RDM; give one of ccsd"
            )
        if (gap := np.linalg.norm(chain.positions - self._point(chain), axis=1).min()) > _FARTHEST:
            raise InputError(
                "point", f"it is {gap:.3g} Å from the nearest atom, where there are no electrons"
            )
        return cost + check_properties(["correlation"], chain, level)

    def _point(self, chain: Chain) -> Floats:
        if self.point is not None:
            return np.array(self.point)
        middle = len(chain) // 2
        left, right = (chain.positions[slice(*chain.first_atoms[k : k + 2])] for k in (middle - 1, middle))
        steps = right - left[:, None]
        a, b = np.unravel_index(np.linalg.norm(steps, axis=2).argmin(), steps.shape[:2])
        return np.asarray(left[a] + right[b]) / 2

    def _map(self, chain: Chain, level: Level, models: Models, datasets: Datasets) -> Report:
        result, point = self._result(chain, level, models, datasets), self._point(chain)
        mol, across = result.molecule(), "xy".index(self.plane[0])
        parts = hole(result, mol.eval_gto("GTOval", point[None] / BOHR)[0])
        ups, alongs = (np.arange(-reach, reach + _STEP / 2, _STEP) for reach in (_ACROSS, _ALONG))
        points = point + ups[:, None, None] * np.eye(3)[across] + alongs[:, None] * np.eye(3)[2]
        exchange, cumulant = (density(mol, part, points / BOHR) for part in parts)
        offsets = chain.positions - point
        near = (abs(offsets[:, 1 - across]) < 0.5) & (abs(offsets[:, 2]) < _ALONG)
        return {
            **result.summary["correlation"],
            "energy_rmse": result.summary.get("energy_rmse"),
            "point": point.tolist(),
            "plane": self.plane,
            "hole_electrons": float(np.vdot(sum(parts), mol.intor_symmetric("int1e_ovlp"))),
            "series": {
                "extent": [-_ALONG, _ALONG, -_ACROSS, _ACROSS],
                "hole": (exchange + cumulant).round(7).tolist(),
                "cumulant": cumulant.round(7).tolist(),
                "atoms": [
                    [chain.elements[k], *offsets[k, [2, across]].tolist()] for k in np.flatnonzero(near)
                ],
            },
        }

    def _result(self, chain: Chain, level: Level, models: Models, datasets: Datasets) -> Result:
        if not self.dataset:
            return predict(models[self.model_names[0]], chain, properties=["correlation"])
        dataset = datasets[self.dataset]
        known = {"energy": float(dataset.energies[self.row])}
        result = Result.of_dense(chain, level, dataset.rdm1(self.row), dataset.cumulant(self.row), known)
        return replace(result, summary=correlation(result))
