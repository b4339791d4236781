// A prediction or a reference: its figures, its molecule, its matrix and its files, a frame and a window at a time.

import { useState } from "preact/hooks";
import { get, route } from "./api.js";
import { Chart } from "./chart.js";
import { KCAL_MOL, number } from "./format.js";
import { HeatMap } from "./heatmap.js";
import { useGet } from "./state.js";
import { Action, Card, Choice, Note, Problem, Slider, Table, Warnings, html } from "./ui.js";
import { Molecule } from "./viewer.js";

const EV = 27.211386;
const MOST_DRAWN_ELECTRONS = 100000;
const fixed = (digits, factor = 1) => (value) => (factor * value).toFixed(digits);
/** By key in a result: the label, the unit and how to write the value. */
const FIGURES = {
  n_orbitals: ["Orbitals", "", number],
  n_electrons: ["Electrons", "", number],
  trace: ["Tr(DS)", "", fixed(6)],
  purified: ["Purified", "", (value) => (value ? "yes" : "no")],
  estimated_rmse: ["Estimated RMSE", "", number],
  estimated_cumulant_rmse: ["That of the cumulant", "", number],
  energy: ["Energy", "Eh", fixed(6)],
  energy_rmse: ["Its expected error", "kcal/mol", (value) => number(KCAL_MOL * value)],
  local_energy: ["Local energy", "Eh", fixed(6)],
  local_energy_rmse: ["Its expected error", "kcal/mol", (value) => number(KCAL_MOL * value)],
  local_strain_energy: ["Above nominal", "kcal/mol", fixed(2, KCAL_MOL)],
  dipole_debye: ["Dipole", "D", (vector) => Math.hypot(...vector).toFixed(3)],
  homo: ["HOMO", "eV", fixed(2, EV)],
  lumo: ["LUMO", "eV", fixed(2, EV)],
  gap_ev: ["Gap", "eV", fixed(2)],
  edge_rmse: ["Edges’ error", "eV", fixed(2, EV)],
  tension_nn: ["Tension", "nN", (value) => value.toFixed(3).replace(/^-(?=0\.0+$)/, "")],
  cycles: ["SCF cycles", "", number],
};

export function Matrices({ job }) {
  const [row, setRow] = useState(0);
  const counted = job.result.frame ?? job.result.trace ?? job.result.local_strain_energy;
  const rows = Array.isArray(counted) ? counted.length : 0;
  const result = rows ? oneOf(job.result, row) : job.result;
  const frames = job.result.frame ?? [...Array(rows).keys()];
  const gaps = rows > 1 && job.result.spectrum?.map((spectrum) => spectrum?.gap_ev);
  const refused = job.result.refused?.filter(Boolean).length;
  return html`
    <${Warnings} of=${job.result.warnings} />
    ${rows > 1 && html`
      <${Card} title="${number(rows)} frames" beside=${refused > 0 && html`<span class="failed">${refused} refused</span>`}>
        <${Slider} label="Frame ${frames[row]}" value=${row} last=${rows - 1} set=${setRow} />
        ${gaps && html`<div class="halves"><div><${Chart} xs=${frames} series=${{ gap: gaps }} xLabel="frame, and its gap in eV" line fromZero=${false} /></div></div>`}
      <//>`}
    <${Problem} error=${result.refused && { detail: `This frame was refused: ${result.refused}` }} quiet />
    <${Figures} result=${{ ...result, ...result.spectrum }} />
    ${job.file && result.n_electrons <= MOST_DRAWN_ELECTRONS && html`<${Coloured} job=${job} result=${result} row=${row} />`}
    ${!job.file && job.kind !== "energy" && html`<p class="warning">Its matrices have expired. Submit it again to see or download them.</p>`}
    <${Window} job=${job} result=${result} row=${rows ? row : null} />`;
}

/** Lists that are of all frames, such as the warnings, must be read from the job itself. */
const oneOf = (result, row) => Object.fromEntries(Object.entries(result).map(([key, value]) => [key, Array.isArray(value) ? value[row] : value]));

const Figures = ({ result }) => html`
  <section class="card figures">
    ${Object.entries(FIGURES).map(([key, [label, unit, write]]) => result[key] != null && html`
      <div data-figure=${key}><span>${label}</span><b>${write(result[key])}</b> ${unit}</div>`)}
    ${result.local_energy_note && html`<${Note}>There is no absolute local energy: ${result.local_energy_note}<//>`}
  </section>`;

function Coloured({ job, result, row }) {
  const scales = Object.entries({
    "Mulliken charge, e": result.charges?.mulliken.atoms,
    "Löwdin charge, e": result.charges?.lowdin.atoms,
    "Fitted charge, e": result.esp_charges,
    "Expected error": result.atom_errors,
  }).filter(([, values]) => values);
  const [chosen, choose] = useState(scales[0]?.[0] ?? "Element");
  const [name, values] = scales.find(([name]) => name === chosen) ?? [];
  const { value, last, error } = useGet(route("jobs", job.id, "atoms", { row }), { delay: 0.05 });
  const colouring = html`<${Choice} label="Colour by" value=${chosen} choose=${choose} options=${[["Element"], ...scales.map(([name]) => [name])]} />`;
  return html`
    <${Card} title="Molecule" beside=${colouring} aria-busy=${!value}>
      <${Problem} error=${error} quiet />
      ${last && html`<${Molecule} atoms=${last} scale=${values && { name, values }} />`}
    <//>`;
}

/** A long chain's matrix and curves, for some of its blocks. Without a matrix, the curves are whole. */
function Window({ job, result, row }) {
  const [first, setFirst] = useState(0);
  const { value, last, error } = useGet(job.file && !result.refused && route("jobs", job.id, "heat_map", { first, row }), { delay: 0.05 });
  const [count, setCount] = useState(null);
  const map = !error && !result.refused && last;
  if (map && count == null) setCount(map.sequence.length);
  const noun = map && !map.family ? "atom" : "block";
  const along = (title, values, xLabel, fewer = 0) => {
    const [start, shown] = map ? [map.first, values?.slice(map.first, map.first + map.sequence.length - fewer)] : [0, values];
    return shown && typeof shown[0] === "number" && html`
      <${Card} title=${title}><${Chart} xs=${shown.map((_, at) => start + at)} series=${{ [title]: shown }} xLabel=${xLabel} /><//>`;
  };
  return html`
    ${map && count < map.blocks && html`
      <${Slider} label="Window of ${count} among ${number(map.blocks)} ${noun}s" value=${first} last=${map.blocks - count} set=${setFirst} />`}
    <div class="halves">
      <div class="stack">
        ${map && html`<${Card} title="1-RDM, size of each element" aria-busy=${!value}><${HeatMap} map=${map} /><//>`}
        ${error && html`<${Note}>${error.reason ?? error.message}<//>`}
        <${Files} job=${job} result=${result} row=${row} />
      </div>
      <div class="stack">
        ${result.spectrum && html`<${Spectrum} spectrum=${result.spectrum} />`}
        ${along("Mulliken charge, e", result.charges?.mulliken.blocks, noun)}
        ${along("Correlation energy, Eh", result.correlation?.by_block, noun)}
        ${along("Local gradient, Eh/Å", result.local_gradient, "distance", 1)}
        ${along("Gradient from the RDM, Eh/Å", result.gradient, "distance", 1)}
        ${result.occupations && html`
          <${Card} title="Natural occupations">
            <${Chart} xs=${[...result.occupations.keys()]} series=${{ occupation: result.occupations }} xLabel="natural orbital" />
          <//>`}
        ${result.bond_orders && html`
          <${Card} title="Mayer bond orders">
            <${Table} rows=${result.bond_orders} columns=${{ Atom: (bond) => bond[0], With: (bond) => bond[1], Order: (bond) => bond[2] }} />
          <//>`}
      </div>
    </div>`;
}

const Spectrum = ({ spectrum: { dos, homo, lumo } }) => html`
  <${Card} title="Density of states, per eV">
    <${Chart} xs=${dos.energy_ev} series=${{ total: dos.total, ...dos.by_element }} marks=${{ HOMO: EV * homo, LUMO: EV * lumo }} xLabel="eV" line />
  <//>`;

function Files({ job, result, row }) {
  const file = (text, name, query) => html`<${Action} key=${text} run=${() => save(route("jobs", job.id, name, query))}>${text}<//>`;
  const ofFrame = { "Sparse .npz": "npz", "Dense .npy": "npy", Molden: "molden", FCHK: "fchk", Cube: "cube", TREXIO: "trexio" };
  const ofAll = { HDF5: "h5", CSV: "csv", ...(result.esp_charges && { MOL2: "mol2", "Charges .csv": "charges" }) };
  return html`
    <${Card} title="Download">
      <div class="row">
        ${job.file && [
          Object.entries(ofFrame).map(([text, format]) => file(text, "rdm1", { format, row })),
          Object.entries(ofAll).map(([text, format]) => file(text, "rdm1", { format })),
          result.conventions.rdm2 && [file("Cumulant", "rdm2", { row }), file("Full 2-RDM", "rdm2", { part: "full", row })],
          file("Overlap", "overlap", { format: "npz", row }),
          file("XYZ", "xyz", { row }),
        ]}
        <a class="button" href=${route("jobs", job.id)} download="${job.id}.json">JSON</a>
      </div>
      ${job.file && html`<${Note}>Spin-traced, in PySCF’s atomic orbitals: Tr(DS) = N.<//>`}
    <//>`;
}

/** A first byte is asked for, so that a refusal shows its reason here and not as a failed download. */
async function save(path) {
  await get(path, { Range: "bytes=0-0" });
  Object.assign(document.createElement("a"), { href: path, download: "" }).click();
}
