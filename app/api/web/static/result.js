// What a job that succeeded has to show.

import { get, route } from "./api.js";
import { chainPicture } from "./chain.js";
import { chart } from "./chart.js";
import { button, card, download, facts, field, fill, html, note, number, problem, table } from "./dom.js";
import { heatMap } from "./heatmap.js";

const KCAL_MOL = 627.509474;
const FILES = { npz: "Sparse .npz", npy: "Dense .npy", h5: "HDF5", molden: "Molden", fchk: "FCHK", cube: "Cube", trexio: "TREXIO" };
/** By key in a result: the label, the unit and how to write the value. */
const FIGURES = {
  n_orbitals: ["Orbitals", "", number],
  n_electrons: ["Electrons", "", number],
  trace: ["Tr(DS)", "", (value) => value.toFixed(6)],
  estimated_rmse: ["Estimated RMSE", "", number],
  energy: ["Energy", "Eh", (value) => value.toFixed(6)],
  energy_rmse: ["Its expected error", "kcal/mol", (value) => number(KCAL_MOL * value)],
  local_energy: ["Local energy", "Eh", (value) => value.toFixed(6)],
  local_energy_rmse: ["Its expected error", "kcal/mol", (value) => number(KCAL_MOL * value)],
  local_strain_energy: ["Above nominal", "kcal/mol", (value) => (KCAL_MOL * value).toFixed(2)],
  dipole_debye: ["Dipole", "D", (vector) => Math.hypot(...vector).toFixed(3)],
  homo: ["HOMO", "Eh", (value) => value.toFixed(4)],
  lumo: ["LUMO", "Eh", (value) => value.toFixed(4)],
  gap_ev: ["Gap", "eV", (value) => value.toFixed(3)],
  tension_nn: ["Tension", "nN", (value) => value.toFixed(3)],
  cycles: ["SCF cycles", "", number],
};

export async function resultView(job, options) {
  const { kind, result } = job;
  if (["prediction", "relaxation", "reference"].includes(kind)) return matrices(job, options);
  if (kind === "analysis") return card("Report", picture(job));
  if (kind !== "scan") return card("Result", facts(result));
  const curve = (title, ys) => card(title, chart(result.strain, ys, { xLabel: "strain", line: true }));
  const energies = result.local_strain_energy.map((energy) => KCAL_MOL * energy);
  return html("div", { class: "halves" }, curve("Force, nN", result.force_nn), curve("Energy above nominal, kcal/mol", energies));
}

export function picture(job) {
  const file = (format) => `${route("jobs", job.id, "analysis")}?format=${format}`;
  const links = ["png", "svg", "json"].map((format) => download(file(format), format.toUpperCase()));
  return html("figure", {}, html("img", { src: file("png"), alt: job.label }), html("div", { class: "row" }, links));
}

/** A long chain is shown a window at a time, and a batch a conformation at a time. */
async function matrices(job, { withChain = true } = {}) {
  const batch = Array.isArray(job.result.trace) ? job.result.trace.length : 0;
  const mapAt = (query) => get(`${route("jobs", job.id, "heat_map")}?${new URLSearchParams(query)}`);
  const opening = await mapAt({});
  const family = opening.family && (await get(route("families", opening.family)));
  const count = opening.sequence.length;
  const slider = (max) => html("input", { type: "range", min: 0, max, value: 0, onchange: move });
  const [first, row] = [slider(opening.blocks - count), slider(batch - 1)];
  const content = html("div", { class: "stack" });

  function draw(map) {
    const result = batch ? oneOf(job.result, row.valueAsNumber) : job.result;
    const matrix = card("1-RDM, size of each element", heatMap(map));
    const columns = [[matrix, files(job, batch ? { row: row.value } : {})], curves(result, map)];
    const halves = html("div", { class: "halves" }, columns.map((cards) => html("div", { class: "stack" }, cards)));
    fill(content, figures(result), withChain && family && molecule(family, result, map), halves);
  }
  function move() {
    mapAt({ first: first.value, count, row: row.value }).then(draw, (error) => fill(content, problem(error)));
  }

  draw(opening);
  return [
    job.result.warnings?.map((warning) => note(`Warning: ${warning}`)),
    count < opening.blocks && field(`Window of ${count} among ${number(opening.blocks)} blocks`, first),
    batch > 1 && field(`Conformation, of ${batch}`, row),
    content,
  ];
}

const oneOf = (result, row) =>
  Object.fromEntries(Object.entries(result).map(([key, value]) => [key, Array.isArray(value) ? value[row] : value]));

function figures(result) {
  const tiles = Object.entries(FIGURES)
    .filter(([key]) => result[key] != null)
    .map(([key, [label, unit, write]]) =>
      html("div", { "data-figure": key }, html("span", {}, label), html("b", {}, write(result[key])), ` ${unit}`),
    );
  return html("section", { class: "card figures" }, tiles);
}

function molecule(family, result, { sequence, distances, first, first_atom }) {
  const { element, draw } = chainPicture();
  draw(family, sequence, distances, { first, charges: result.charges?.mulliken.atoms.slice(first_atom) });
  return card("Chain", element);
}

function curves(result, { family, first, first_atom, sequence }) {
  const along = (title, values, count, xLabel, name) => {
    const shown = values?.slice(first, first + count);
    return shown && card(title, chart(shown.map((_, index) => first + index), shown, { xLabel, name }));
  };
  const join = (index) => `${sequence[index]} to ${sequence[index + 1]}`;
  const bonds = result.bond_orders?.filter(([atom]) => atom >= first_atom).slice(0, 500);
  return [
    along("Mulliken charge, e", result.charges?.mulliken.blocks, sequence.length, family ? "block" : "atom", (index) => sequence[index]),
    family && along("Local gradient, Eh/Å", result.local_gradient, sequence.length - 1, "distance", join),
    family && along("Gradient from the RDM, Eh/Å", result.gradient, sequence.length - 1, "distance", join),
    result.occupations &&
      card("Natural occupations", chart([...result.occupations.keys()], result.occupations, { xLabel: "natural orbital" })),
    bonds && card("Mayer bond orders", table(bonds, { Atom: (bond) => bond[0], With: (bond) => bond[1], Order: (bond) => bond[2] })),
  ];
}

function files(job, selection) {
  const errors = html("div");
  const file = (text, name, query = {}) => {
    const parameters = new URLSearchParams(query.format === "h5" ? query : { ...query, ...selection });
    return button(text, () => save(`${route("jobs", job.id, name)}?${parameters}`), errors);
  };
  const correlated = "rdm2" in job.result.conventions;
  return card(
    "Download",
    html(
      "div",
      { class: "row" },
      Object.entries(FILES).map(([format, text]) => file(text, "rdm1", { format })),
      correlated && [file("Cumulant", "rdm2", { format: "npy" }), file("Full 2-RDM", "rdm2", { format: "npy", part: "full" })],
      file("Overlap", "overlap", { format: "npz" }),
      file("XYZ", "xyz"),
      download(route("jobs", job.id), "JSON"),
    ),
    errors,
    note("Spin-traced, in PySCF's atomic orbitals: Tr(DS) = N."),
  );
}

/** A first byte is asked for, so that a refusal shows its reason here and not as a failed download. */
async function save(path) {
  const probe = await fetch(location.origin + path, { headers: { Range: "bytes=0-0" } });
  if (!probe.ok) throw new Error((await probe.json()).detail);
  html("a", { href: path, download: true }).click();
}
