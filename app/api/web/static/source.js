// Where a structure comes from: a file that is dropped or chosen, or a SMILES.

import { useEffect, useState } from "preact/hooks";
import { post, route, send } from "./api.js";
import { count, typedNumber } from "./format.js";
import { useDraft, useGet } from "./state.js";
import { Action, Box, Card, Choice, Field, Note, Problem, Slider, Warnings, html } from "./ui.js";
import { Molecule } from "./viewer.js";

const DRAWN_AS = { extxyz: "xyz", mol: "sdf" };
const MOST_DRAWN_BYTES = 2e7;

/** The draft's `structure` is the service's entry. While this is in use, a file may be dropped anywhere. */
export function useSource(arrived = () => {}) {
  const [draft, change] = useDraft("structure", { structure: null, smiles: "", monomers: "10", tacticity: "atactic" });
  const [upload, setUpload] = useState({});

  /** Only the latest of several that are under way is kept. */
  async function take(label, obtain, draw = () => null) {
    const ticket = crypto.getRandomValues(new Uint32Array(1))[0];
    change({ ticket });
    setUpload({ label });
    const outcome = await obtain().then((structure) => ({ structure }), async (error) => ({ error, atoms: await draw(error) }));
    change((latest) => {
      if (latest.ticket !== ticket) return {};
      setUpload(outcome.error ? outcome : {});
      return outcome.error ? {} : outcome;
    });
    arrived();
  }
  function open(file) {
    const format = file.name.split(".").at(-1).toLowerCase();
    const draw = async ({ atoms }) => atoms && file.size < MOST_DRAWN_BYTES && { text: await file.text(), format: DRAWN_AS[format] ?? format };
    return take(`Reading ${file.name}`, () => send(route("structures", { format, name: file.name.slice(-100) }), file), draw);
  }
  const build = () => take(`Building ${draft.smiles}`, async () => {
    const monomers = typedNumber(draft.monomers, "monomers");
    return post(route("structures", "build"), { smiles: draft.smiles.trim().split(/\s+/), monomers, tacticity: draft.tacticity });
  });

  useEffect(() => {
    const listening = new AbortController();
    const drop = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      if (event.type === "drop") open(event.dataTransfer.files[0]);
    };
    for (const type of ["dragover", "drop"]) addEventListener(type, drop, { signal: listening.signal });
    return () => listening.abort();
  });
  return { draft, change, upload, open, build, structure: draft.structure };
}

export const FileChoice = ({ open }) => html`
  <${Field} label="Structure file">
    <span class="drop">Drop PDB, XYZ, SDF, MOL2 or GRO here, or choose one
      <input type="file" aria-label="Structure file" onChange=${({ target }) => target.files[0] && open(target.files[0]).then(() => (target.value = ""))} />
    </span>
  <//>`;

export const SourceControls = ({ source: { draft, change, open, build } }) => html`
  <${FileChoice} open=${open} />
  <${Box} name="smiles" draft=${draft} change=${change} placeholder="or one such as [*]CCO[*]" />
  ${draft.smiles && html`
    <div class="pair">
      <${Box} name="monomers" draft=${draft} change=${change} inputmode="numeric" />
      <${Choice} label="Tacticity" value=${draft.tacticity} choose=${(tacticity) => change({ tacticity })}
        options=${[["atactic"], ["isotactic"], ["syndiotactic"]]} />
    </div>
    <${Action} run=${build}>Build<//>`}`;

/** How an upload is going, or why it was refused. */
export const Upload = ({ upload: { label, error, atoms } }) => (label || error) && html`
  <${Card} title=${label ?? "It was refused"}>
    ${label && html`<progress />`}
    <${Problem} error=${error} />
    ${atoms && html`<${Molecule} atoms=${atoms} marked=${error.atoms} frame=${error.frame} />`}
  <//>`;

/** An uploaded structure, frame by frame. A `refusal` shows its atoms on it. */
export function Uploaded({ id, refusal }) {
  const [chosen, choose] = useState(null);
  useEffect(() => choose(null), [id, refusal?.detail]);
  const row = chosen ?? refusal?.frame ?? 0;
  const { value: entry, error } = useGet(route("structures", id));
  const atoms = useGet(route("structures", id, "atoms", { row }), { delay: 0.05 }).last;
  return html`
    <${Card} title=${entry?.name ?? "Structure"} beside=${entry && html`<output>${entry.formula}, ${count(entry.n_atoms, "atom")}</output>`}>
      <${Problem} error=${error ?? refusal} />
      <${Warnings} of=${entry?.warnings} />
      ${entry && atoms && html`<${Molecule} atoms=${atoms} marked=${row === (refusal?.frame ?? 0) ? refusal?.atoms : undefined} />`}
      ${entry?.n_frames > 1 && html`<${Slider} label="Frame ${row}, of 0 to ${entry.n_frames - 1}" value=${row} last=${entry.n_frames - 1} set=${choose} />`}
      ${entry?.periodic && html`<${Note}>Its molecules were made whole, and their periodic images are left out.<//>`}
    <//>`;
}
