// The Predict view. Its address names the model and then the job on show; the form is this tab's own draft.

import { useEffect, useRef, useState } from "preact/hooks";
import { get, post, route } from "./api.js";
import { levelName } from "./format.js";
import { JobPanel } from "./job.js";
import { SourceControls, Upload, Uploaded, useSource } from "./source.js";
import { useDraft } from "./state.js";
import { StraightCard, StraightControls, useStraight } from "./straight.js";
import { Action, Box, Card, Choice, LABELS, Note, Tick, html, toggled } from "./ui.js";

/** By name: the label, and the only kinds of model that have it. */
const PROPERTIES = {
  charges: ["Charges"],
  dipole: ["Dipole"],
  local_energy: ["Local energy and its gradient", "axial"],
  atom_errors: ["Expected error by atom", "flexible"],
  spectrum: ["Spectrum", "flexible"],
  levels: ["HOMO, LUMO and gap (slow)", "axial", "mean field"],
  esp_charges: ["Fitted (RESP) charges"],
  bond_orders: ["Bond orders"],
  occupations: ["Natural occupations", "correlated"],
  correlation: ["Correlation energy by block", "correlated"],
  energy: ["Energy from the RDM (slow)"],
  gradient: ["Gradient from the RDM (slow)", "axial", "mean field"],
};
const INITIAL = {
  model: "flexible",
  properties: ["charges", "dipole", "local_energy", "atom_errors"],
  select: "",
  extrapolate: false,
  cluster: false,
  matrices: true,
};

export function Predict({ items: [named, jobId], catalog }) {
  const [draft, change] = useDraft("predict", INITIAL);
  const byName = (name) => catalog.models.find((model) => model.name === name);
  const model = byName(named) ?? byName(draft.model) ?? catalog.models.at(-1);
  const show = (name, job) => (location.hash = `#predict/${name}${job ? `/${job}` : ""}`);
  useEffect(() => change({ model: model.name }), [model.name]);

  const source = useSource(() => model.family && show(INITIAL.model));
  const straight = useStraight(model, catalog.families);
  const [refusal, setRefusal] = useState(null);
  const { structure } = source;
  const kinds = [model.family ? "axial" : "flexible", model.level.method === "ccsd" ? "correlated" : "mean field"];
  const offered = Object.keys(PROPERTIES).filter((name) => PROPERTIES[name].slice(1).every((kind) => kinds.includes(kind)));
  const isTrajectory = !model.family && structure?.n_frames > 1;
  const form = JSON.stringify([model.id, straight.draft ?? structure?.id]);
  const [latest, formNow] = [useRef(0), useRef()];
  formNow.current = form;

  async function submit(resource) {
    const turn = ++latest.current;
    const body = { model: model.name, properties: offered.filter((name) => draft.properties.includes(name)) };
    if (resource !== "relaxations") body.extrapolate = draft.extrapolate;
    if (isTrajectory) Object.assign(body, { select: draft.select.trim() || null, matrices: draft.matrices });
    if (!model.family && !structure) throw new Error("Drop a structure file, or type a SMILES and press Build.");
    Object.assign(body, model.family ? await straight.fields() : { structure: structure.id, cluster: draft.cluster });
    setRefusal(null);
    try {
      const job = await post(route(resource), body);
      if (turn !== latest.current) return;
      change({ sent: { id: job.id, form } });
      show(model.name, job.id);
    } catch (error) {
      if (!error.atoms) throw error;
      setRefusal({ error, id: structure.id });
    }
  }
  function succeeded({ id, kind, result }) {
    if (kind !== "relaxation" || draft.sent?.id !== id || draft.sent.form !== formNow.current) return;
    straight.replace([result.distances]);
    change({ sent: { id, relaxed: true } });
  }
  async function edit() {
    const request = await get(route("jobs", jobId, "request"));
    change({ properties: request.properties ?? [], extrapolate: !!request.extrapolate, cluster: !!request.cluster });
    if (request.structure) source.change({ structure: await get(route("structures", request.structure)) });
    else straight.replace(request.conformations ?? (request.distances ? [request.distances] : []), { monomers: String(request.monomers) });
    change({ sent: { id: jobId, relaxed: true } });
  }
  // The page's own change of the chain, just made, leaves the result as that of the form.
  useEffect(() => void (draft.sent?.relaxed && change({ sent: { id: draft.sent.id, form } })), [draft.sent?.relaxed]);

  const isOfForm = draft.sent?.id === jobId && (draft.sent?.relaxed || draft.sent?.form === form);
  const refused = !model.family && refusal?.id === structure?.id ? refusal?.error : null;
  const flag = (name) => html`<${Tick} checked=${draft[name]} set=${(value) => change({ [name]: value })}>${LABELS[name]}<//>`;
  return html`
    <aside class="card form">
      <${Choice} label="Model" value=${model.name} choose=${show} options=${catalog.models.toReversed().map(({ name }) => [name])} />
      <${Note}>${model.family ? "Straight" : "Any shape"}, <a href="#models/${model.name}">${levelName(model.level)}</a><//>
      ${model.family
        ? html`<${StraightControls} straight=${straight}><${Action} run=${() => submit("relaxations")}>Relax<//><//>`
        : html`<${SourceControls} source=${source} />`}
      ${isTrajectory && html`<${Box} name="select" draft=${draft} change=${change} placeholder="all, or such as 0:100:10" />`}
      <fieldset>
        <legend>Properties</legend>
        ${offered.map((name) => html`
          <${Tick} key=${name} checked=${draft.properties.includes(name)} set=${(isIn) => change({ properties: toggled(draft.properties, name, isIn) })}>
            ${PROPERTIES[name][0]}
          <//>`)}
      </fieldset>
      <div>${flag("extrapolate")}${!model.family && structure?.images_touch && flag("cluster")}${isTrajectory && flag("matrices")}</div>
      <${Action} key=${form} class="primary" run=${() => submit(isTrajectory ? "trajectories" : "predictions")}>Predict<//>
    </aside>
    <div class="stack">
      <${Upload} upload=${source.upload} />
      ${model.family && html`<${StraightCard} straight=${straight} />`}
      ${!model.family && structure && (!jobId || !isOfForm || refused) && html`<${Uploaded} key=${structure.id} id=${structure.id} refusal=${refused} />`}
      ${!model.family && !structure && !jobId && html`
        <${Card} title="Start with a structure"><${Note}>Drop its file anywhere on this page, or type the SMILES of a repeat unit.<//><//>`}
      ${jobId && html`
        <${JobPanel} key=${jobId} id=${jobId} catalog=${catalog} succeeded=${succeeded} reveal>
          ${!isOfForm && html`
            <p class="warning">This result is not of what the form holds now. <${Action} run=${edit}>Put its request in the form<//></p>`}
        <//>`}
    </div>`;
}
