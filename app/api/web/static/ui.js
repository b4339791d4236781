// The page's parts. Strings only ever become text, so no name or message can turn into markup.

import htm from "htm";
import { h, isValidElement } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { number } from "./format.js";

export const html = htm.bind(h);

const ROWS_AT_FIRST = 50;
/** The page's words for the API's fields. */
export const LABELS = {
  model: "Model", monomers: "Monomers", distances: "Distances", structure: "Structure", file: "File", smiles: "SMILES",
  properties: "Properties", select: "Frames", extrapolate: "Allow extrapolation", cluster: "Leave out periodic images",
  matrices: "Keep every frame’s matrix", name: "Name", "level.method": "Method", "level.basis": "Basis", count: "Rows",
  max_references: "Most references", target_rmse: "Target RMSE", base: "Build on", datasets: "Datasets", dataset: "Dataset",
  holdout: "Rows to hold out", energies: "Energies to compute", family: "Family", tacticity: "Tacticity", format: "Format",
};

export const Card = ({ title, beside, children, ...attributes }) => html`
  <section class="card" aria-label=${title} ...${attributes}>
    <div class="title"><h2>${title}</h2>${beside}</div>
    ${children}
  </section>`;

export const Note = ({ children }) => html`<p class="note">${children}</p>`;
export const Warnings = ({ of }) => of?.map((warning) => html`<p class="warning">${warning}</p>`);

/** It comes into view when it appears, unless it is `quiet`. */
export function Problem({ error, quiet }) {
  const element = useRef();
  useEffect(() => void (quiet || element.current?.scrollIntoView({ block: "nearest" })), [error?.message ?? error?.detail]);
  if (!error) return null;
  const { field, reason, override, message, detail } = error;
  const label = LABELS[field] ?? field?.replace(/^(conformations\[0\]|distances)\[(\d+)\]/, "Distance $2");
  const [said, learning] = (field && reason ? `${label}: ${reason}` : (detail ?? message)).split(/`polyrdm learn[^`]*`/);
  return html`
    <p class="problem" role="alert" ref=${element}>
      ${said}${learning && html`<a href="#make/learn">Learn a polymer</a>${learning}`}
      ${override && `. To go on all the same, tick “${LABELS[override] ?? override}”.`}
    </p>`;
}

/** A button that shows beside itself what went wrong. It keeps the focus while its action runs. */
export function Action({ run, children, ...attributes }) {
  const [{ busy, error }, setState] = useState({});
  async function press(event) {
    // The second click of a double one may land on whatever took this button's place.
    if (busy || event.detail > 1) return;
    setState({ busy: true });
    try {
      await run();
      setState({});
    } catch (error) {
      setState({ error });
    }
  }
  return html`
    <button type="button" aria-busy=${busy} onClick=${press} ...${attributes}>${children}</button>
    <${Problem} error=${error} />`;
}

export const Field = ({ label, children }) => html`<label class="field"><span>${label}</span>${children}</label>`;

export const Box = ({ name, draft, change, ...attributes }) => html`
  <${Field} label=${LABELS[name]}>
    <input value=${draft[name]} onInput=${({ target }) => change({ [name]: target.value })} spellcheck=${false}
      autocapitalize="off" ...${attributes} />
  <//>`;

/** `options` maps each value to its text. */
export const Choice = ({ label, value, options, choose }) => html`
  <${Field} label=${label}>
    <select value=${value} aria-label=${label} onChange=${({ target }) => choose(target.value)}>
      ${options.map(([own, text]) => html`<option value=${own}>${text ?? own}</option>`)}
    </select>
  <//>`;

export const Tick = ({ checked, set, children }) => html`
  <label class="tick"><input type="checkbox" checked=${checked} onChange=${({ target }) => set(target.checked)} />${children}</label>`;

export const Slider = ({ label, value, last, set }) => html`
  <${Field} label=${label}>
    <input type="range" min="0" max=${last} value=${value} onInput=${({ target }) => set(target.valueAsNumber)} />
  <//>`;

export const toggled = (list, item, isIn) => (isIn ? [...list, item] : list.filter((each) => each !== item));

/** `columns` maps each heading to a function that gives a row's cell. Columns with nothing in them are dropped. */
export function Table({ rows, columns }) {
  const [most, setMost] = useState(ROWS_AT_FIRST);
  const some = rows.slice(0, most);
  const filled = Object.entries(columns)
    .map(([heading, read]) => ({ heading, cells: some.map(read) }))
    .filter(({ cells }) => cells.some((cell) => cell != null))
    .map((column) => ({ ...column, style: column.cells.some((cell) => typeof cell === "number") ? "number" : null }));
  return html`
    <div class="scroll" tabindex="0">
      <table>
        <thead><tr>${filled.map(({ heading, style }) => html`<th class=${style}>${heading}</th>`)}</tr></thead>
        <tbody>${some.map((row, at) => html`
          <tr key=${row.id ?? at}>
            ${filled.map(({ heading, cells, style }) => html`<td key=${heading} class=${style}>${shown(cells[at])}</td>`)}
          </tr>`)}
        </tbody>
      </table>
    </div>
    ${most < rows.length && html`
      <div class="row">${number(most)} of ${number(rows.length)} <button onClick=${() => setMost(20 * most)}>Show more</button></div>`}`;
}

export const Facts = ({ of }) => html`
  <dl>${Object.entries(of).map(([name, value]) => value != null && html`<dt>${name}</dt><dd>${shown(value)}</dd>`)}</dl>`;

export function shown(value) {
  if (value == null) return "–";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return number(value);
  if (typeof value === "string" || isValidElement(value)) return value;
  const entries = Object.entries(value);
  const entry = ([name, item], at) => [at > 0 && ", ", !Array.isArray(value) && `${name} `, shown(item)];
  const rest = entries.length > 12 && ` and ${number(entries.length - 12)} more`;
  return html`<span>${entries.slice(0, 12).map(entry)}${rest}</span>`;
}
