"""What a freshly fitted model can say about itself: its expected error, its shortest chain, its faults."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from polyrdm.axial.assembly import Geometry
from polyrdm.axial.model import AxialModel
from polyrdm.axial.uncertainty import ErrorTally
from polyrdm.chain import Chain

_LONGEST_DECAY = 3.5
"""Ångström. Saturated polymers have about 2."""
_TRIAL_ROWS = 20
_POOR_FIT = 3e-4
_SMALL_TRUNCATION = 1e-3
_SHORT_CHAIN_ERROR = 7e-6


def diagnosed(model: AxialModel, geometries: Sequence[Geometry]) -> AxialModel:
    """`geometries` are the training data's."""
    info, assembler, errors = model.info, model.assemblers["rdm1"], []
    for geometry in _resampled(geometries):
        chain = Chain(info.family, geometry.sequence, geometry.nominal)
        tally, whole = ErrorTally(info, chain, _TRIAL_ROWS), range(len(chain))
        tally.add(assembler.assemble(geometry, whole), whole, whole)
        errors.append((np.mean(tally.rmse() ** 2), np.mean(tally.fit_rmse() ** 2)))
    total, of_fit = np.sqrt(np.mean(errors, axis=0))

    warnings = []
    if (length := info.decay_length) > _LONGEST_DECAY:
        warnings.append(
            f"This polymer is not nearsighted: its 1-RDM falls by a factor of e only every {length:.1f} Å, "
            "as in a conjugated or small-gap chain. Predictions for longer chains will be poor."
        )
    longest = max(len(geometry.sequence) for geometry in geometries)
    if (last := info.decay.largest_at(longest - 1)) > _SMALL_TRUNCATION:
        warnings.append(
            f"The training chains are short: elements from end to end still reach {last:.2g}, and longer "
            "chains will lack those beyond. Add a few rows of a longer chain."
        )
    if of_fit > _POOR_FIT:
        warnings.append(
            f"The model fits badly: it expects an RMSE of {of_fit:.0e} on new conformations of its own "
            "training chains. Add rows, or sample a narrower range of distances."
        )
    shortest = _shortest_chain(model, min(len(geometry.sequence) for geometry in geometries), total)
    found = {"training_rmse": float(total), "shortest_chain": shortest, "warnings": warnings}
    return replace(model, info=info.model_copy(update=found))


def _resampled(geometries: Sequence[Geometry]) -> Iterator[Geometry]:
    """New conformations, strained as the given ones are. At its own rows, a fit seems better than it is."""
    strains = np.concatenate([geometry.distances / geometry.nominal for geometry in geometries], axis=None)
    random = np.random.default_rng(0)
    for geometry in geometries:
        drawn = random.choice(strains, (_TRIAL_ROWS, len(geometry.nominal)))
        yield replace(geometry, distances=geometry.nominal * drawn)


def _shortest_chain(model: AxialModel, trained: int, usual_error: float) -> int:
    """In a shorter chain than any in training, no fit joins the two caps. That block must not matter."""
    info, sizes = model.info, model.symmetry.sizes
    if info.method == "paper":
        return 2  # Its types say exactly which chains it serves.
    start, end = sizes[info.family.start], sizes[info.family.end]
    inner = np.mean([sizes[name] for name in info.family.repeat])
    for blocks in range(trained - 1, 1, -1):
        error = (
            info.decay.expected(np.array(blocks - 1))
            * np.sqrt(2 * start * end)
            / (start + end + inner * (blocks - 2))
        )
        if error > max(usual_error, _SHORT_CHAIN_ERROR):
            return blocks + 1
    return 2
