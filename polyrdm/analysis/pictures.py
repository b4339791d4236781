"""Pictures of reports, sized to be read in a page of documentation."""

from collections.abc import Callable
from io import BytesIO
from typing import Literal

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from polyrdm.analysis.base import Report
from polyrdm.evaluation import KCAL_MOL_PER_HARTREE

_TENSORS = {"rdm1": "1-RDM", "cumulant": "cumulant"}
_MOST_LINES, _MOST_LABELS = 60, 24


def draw(report: Report, format: Literal["png", "svg"]) -> bytes:
    stream = BytesIO()
    # Text stays text in an SVG, and the same report always gives the same bytes.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "legend.fontsize": 9, "axes.titlesize": 11}):
        figure = Figure(layout="constrained")
        _PAINTERS[report["analysis"]](figure, report)
        figure.savefig(stream, format=format, dpi=100, metadata={"Date": None})
    return stream.getvalue()


def _panels(figure: Figure, rows: int, columns: int, width: float, height: float) -> list[Axes]:
    figure.set_size_inches(width, height)
    return list(figure.subplots(rows, columns, squeeze=False).flat)


def _heat_map(figure: Figure, report: Report) -> None:
    (axes,) = _panels(figure, 1, 1, 5.4, 4.7)
    values, starts = np.array(report["series"]["log10"]), np.array(report["block_starts"])
    edge, top = len(values) * report["orbitals_per_pixel"], values.max()
    decades = 3.5 if "join" in report else 5
    image = axes.imshow(
        values, "magma_r", vmin=top - decades, vmax=top, extent=(0, edge, edge, 0), interpolation="none"
    )
    for lines in (axes.hlines, axes.vlines) if len(starts) <= _MOST_LINES else ():
        lines(starts[1:-1], 0, edge, colors="0.3", linewidths=0.4)
    title, quantity = "1-RDM", "D"
    if "join" in report:
        title, quantity = f"Change when distance {report['join']} grows by {report['strain']:.0%}", "ΔD"
    axes.set(xlabel="orbital q", ylabel="orbital p", xlim=(0, starts[-1]), ylim=(starts[-1], 0))
    axes.set_title(f"{title}\n{report['source']}, {report['level']}")
    figure.colorbar(image, label=f"log₁₀ |{quantity}[pq]| (electrons)", extend="min")


def _environments(figure: Figure, report: Report) -> None:
    (axes,) = _panels(figure, 1, 1, 5.4, 5.6)
    types = np.array(report["series"]["types"], float)
    colours = colormaps["Set3"](types % 11 / 11.5)
    axes.imshow(colours, interpolation="none")
    for a, b in np.argwhere(np.isfinite(types)) if len(types) <= _MOST_LABELS else ():
        axes.text(b, a, f"{types[a, b]:.0f}", ha="center", va="center", size=min(9, 130 / len(types)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="building block b", ylabel="building block a")
    axes.set_title(f"{report['n_types']} environment types, {report['scheme']} scheme\n{report['source']}")


def _falloff(figure: Figure, report: Report) -> None:
    by_step, by_bond = _panels(figure, 1, 2, 9, 4.4)
    for number, curve in enumerate(report["curves"]):
        steps, label = np.arange(len(curve["largest"])), f"{curve['source']}, {_TENSORS[curve['tensor']]}"
        label += f": {curve['decay_length']:.2f} Å" if curve["decay_length"] else ""
        style = f"C{number}" + ("o-" if curve["tensor"] == "rdm1" else "s--")
        by_step.semilogy(steps, curve["largest"], style, markersize=3, label=label)
        if curve["bonds_per_step"]:
            by_bond.semilogy(steps * curve["bonds_per_step"], curve["largest"], style, markersize=3)
    for axes, unit in ((by_step, "building blocks"), (by_bond, "backbone bonds")):
        axes.set(xlabel=f"separation ({unit})", ylabel="largest |element| (atomic units)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper center", ncols=2, title="Source: length over which elements fall by e")


def _truncation(figure: Figure, report: Report) -> None:
    (axes,) = _panels(figure, 1, 1, 5.4, 4)
    for curve in report["curves"]:
        axes.plot(curve["r_q"], np.abs(curve["energy_error_kcal_mol"]), "o-", label=curve["source"])
    axes.axhline(1, color="0.4", linestyle=":", label="chemical accuracy")
    axes.set(xlabel="range kept, r_q (building blocks)", ylabel="|energy error| (kcal/mol)", yscale="log")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title("The cost of truncating exact matrices")
    axes.legend()


def _errors(figure: Figure, report: Report) -> None:
    tensors, energies = report["series"], report["energies"]
    count = 3 * len(tensors) + bool(energies["computed"])
    columns = 2 if count == 4 else 3
    rows = -(-count // columns)
    panels = iter(_panels(figure, rows, columns, 8 if columns == 2 else 10, 0.3 + 3.1 * rows))
    for name, series in tensors.items():
        axes = next(panels)
        for element in series["elements"]:
            _parity(axes, element["computed"], element["predicted"], 1000)
        axes.set_title(f"Random {_TENSORS[name]} elements")
        axes.set(xlabel="computed less mean (10⁻³ a.u.)", ylabel="predicted (10⁻³ a.u.)")
        for key, label in (("rmse", "RMSE (a.u.)"), ("normalised_rmse", "RMSE / standard deviation")):
            axes, counts, edges = next(panels), series[f"{key}_counts"], 10 ** np.array(series["log10_bins"])
            axes.stairs(counts, edges, fill=True)
            axes.set(xscale="log", xlabel=label, ylabel=f"elements of the {_TENSORS[name]}")
            if quantiles := report["tensors"][name][key]:
                filled = np.flatnonzero(counts)
                axes.set(
                    xlim=(edges[filled[0]], edges[filled[-1] + 1]), title=f"Median {quantiles['median']:.2g}"
                )
    if energies["computed"]:
        _parity(axes := next(panels), energies["computed"], energies["predicted"], KCAL_MOL_PER_HARTREE)
        axes.set_title(f"Energy: RMSE {report['energy_rmse_kcal_mol']:.2g} kcal/mol")
        axes.set(xlabel="computed less mean (kcal/mol)", ylabel="predicted (kcal/mol)")
    for unused in panels:
        unused.remove()
    figure.suptitle(f"{report['source']}, {report['conformations']} conformations")


def _parity(axes: Axes, computed: list[float], predicted: list[float], unit: float) -> None:
    axes.axline((0, 0), slope=1, color="0.6", linewidth=0.6, zorder=0)
    axes.plot(*(np.array([computed, predicted]) - np.mean(computed)) * unit, "o", markersize=3.5)
    axes.locator_params(nbins=4)


def _schemes(figure: Figure, report: Report) -> None:
    metrics = {"rdm1_rmse": "1-RDM RMSE (atomic units)", "energy_rmse_kcal_mol": "energy RMSE (kcal/mol)"}
    by_dataset = list(zip(*report["schemes"].values(), strict=True))
    keys = [key for key in metrics if by_dataset[0][0].get(key) is not None]
    width, places = 0.8 / len(by_dataset), np.arange(len(report["schemes"]))
    for key, axes in zip(keys, _panels(figure, 1, len(keys), 4.4 * len(keys), 3.8), strict=True):
        for number, scores in enumerate(by_dataset):
            heights = [score.get(key, np.nan) for score in scores]
            label = scores[0]["dataset"] if key == keys[0] else None
            axes.bar_label(
                axes.bar(places + number * width, heights, width, label=label), fmt="{:.2g}", size=8
            )
        axes.set_xticks(places + 0.4 - width / 2, list(report["schemes"]))
        axes.set(
            xlabel="environment scheme", ylabel=metrics[key], ymargin=0.1, xlim=(-0.4, len(places) - 0.2)
        )
    title = f"The paper's model from {report['rows']} rows of {report['source']}"
    figure.legend(loc="outside upper center", ncols=len(keys), title=title)


def _learning_curve(figure: Figure, report: Report) -> None:
    (axes,) = _panels(figure, 1, 1, 5.4, 4)
    rows = [point["rows"] for point in report["points"]]
    outlooks = {outlook["dataset"]: outlook for outlook in report["outlook"]}
    for number, scores in enumerate(zip(*(point["scores"] for point in report["points"]), strict=True)):
        if outlook := outlooks.get(scores[0]["dataset"]):
            errors = [score.get("rdm1_rmse", np.nan) for score in scores]
            verdict = "more rows pay" if outlook["more_rows_pay"] else "more rows gain little"
            axes.loglog(rows, errors, f"C{number}o-", label=f"{outlook['dataset']}: {verdict}")
            axes.loglog(
                [rows[-1], 2 * rows[-1]], [errors[-1], outlook["rdm1_rmse_if_doubled"]], f"C{number}:"
            )
    axes.set_xticks([*rows, 2 * rows[-1]], map(str, [*rows, 2 * rows[-1]]))
    axes.set_xticks([], minor=True)
    axes.set(xlabel="training conformations", ylabel="1-RDM RMSE (atomic units)")
    axes.set_title(f"Learning curve: {report['source']}")
    axes.legend()


def _correlation(figure: Figure, report: Report) -> None:
    energies, *holes = _panels(figure, 1, 3, 13, 3.6)
    series, pairs = report["series"], np.zeros((len(report["by_block"]),) * 2)
    for a, b, energy in report["by_pair"]:
        pairs[a, b] = pairs[b, a] = 1000 * energy
    image = energies.imshow(pairs, "RdBu_r", SymLogNorm(0.1, vmin=-abs(pairs).max(), vmax=abs(pairs).max()))
    energies.set(xlabel="building block", ylabel="building block", title="The cumulant's energy")
    figure.colorbar(image, label="millihartree")
    for axes, name, title in zip(
        holes, ("hole", "cumulant"), ("The hole about +", "The cumulant's part"), strict=True
    ):
        largest = np.abs(series[name]).max()
        scale = SymLogNorm(10 ** np.ceil(np.log10(largest) - 2.5), vmin=-largest, vmax=largest)
        image = axes.imshow(series[name], "RdBu_r", scale, origin="lower", extent=series["extent"])
        for element, along, up in series["atoms"]:
            axes.text(along, up, element, ha="center", va="center", size=8)
        axes.plot(0, 0, "k+")
        axes.set(xlabel="z, Å", ylabel=f"{report['plane'][0]}, Å", title=title)
        figure.colorbar(image, label="electrons per cubic bohr", shrink=0.8)
    figure.suptitle(f"{report['source']}, {report['level']}")


_PAINTERS: dict[str, Callable[[Figure, Report], None]] = {
    "matrix": _heat_map,
    "stretch": _heat_map,
    "environments": _environments,
    "falloff": _falloff,
    "truncation": _truncation,
    "errors": _errors,
    "schemes": _schemes,
    "learning_curve": _learning_curve,
    "correlation": _correlation,
}
