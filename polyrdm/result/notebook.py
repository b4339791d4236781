"""How a result shows itself in a notebook."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np
from pyscf.data.nist import HARTREE2EV

from polyrdm.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from polyrdm.result import Result

_PIXELS = 400


def summary_html(result: Result) -> str:
    """Its numbers and warnings. What is given by atom is only named."""
    summary = result.summary
    found = summary | summary["spectrum"] if isinstance(summary.get("spectrum"), dict) else summary
    rows = {name: f"{value:.6g}" for name, value in found.items() if type(value) in (int, float)}
    rows |= {"warnings": " ".join(summary["warnings"])} if summary.get("warnings") else {}
    rows["also"] = ", ".join(name for name in summary if name not in (*rows, "warnings"))
    cells = "".join(f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in rows.items())
    return f"<table><caption>{escape(repr(result)[1:-1])}</caption>{cells}</table>"


def spectrum_figure(result: Result) -> Figure:
    if not isinstance(spectrum := result.summary.get("spectrum"), dict):
        raise InputError("properties", "this result has no spectrum of its own; ask for it, on one frame")
    (figure, axes), dos = _figure(result, 6, 3.2), spectrum["dos"]
    axes.stackplot(dos["energy_ev"], *dos["by_element"].values(), labels=list(dos["by_element"]))
    for edge in ("homo", "lumo"):
        axes.axvline(spectrum[edge] * HARTREE2EV, color="0.3", linestyle=":")
    axes.set(xlabel=f"energy, eV (the gap is {spectrum['gap_ev']:.2f})", ylabel="orbitals per eV", xmargin=0)
    axes.legend()
    return figure


def matrix_figure(result: Result) -> Figure:
    """A pixel shows the largest element among its blocks, so any size fits."""
    (figure, axes), layout = _figure(result, 5.4, 4.6), result.rdm1.layout
    side = min(count := len(layout.sizes), _PIXELS)
    largest = np.full((side, side), 1e-12)
    sizes = np.maximum.reduceat(abs(result.rdm1.values), layout.offsets[:-1])
    np.maximum.at(largest, tuple(layout.places.T * side // count), sizes)
    shown, extent = np.log10(np.maximum(largest, largest.T)), (0, count, count, 0)
    figure.colorbar(
        axes.imshow(shown, "magma_r", vmin=-6, extent=extent), label="log₁₀ of the largest |D[pq]|"
    )
    noun = "atom" if count == len(result.structure.numbers) else "building block"
    axes.set(xlabel=noun, ylabel=noun)
    return figure


def _figure(result: Result, width: float, height: float) -> tuple[Figure, Axes]:
    from matplotlib import pyplot  # A notebook shows only the figures that it made.

    figure, axes = pyplot.subplots(figsize=(width, height), layout="constrained")
    pyplot.close(figure)
    axes.set_title(f"{result.structure.name}, {result.level}")
    return figure, axes
