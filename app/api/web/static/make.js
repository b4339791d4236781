// The Make view: forms that start a job, each with its cost shown first.

import { useEffect, useState } from "preact/hooks";
import { post, refusal, route, send } from "./api.js";
import { canScore } from "./entries.js";
import { duration, size, typedNumber } from "./format.js";
import { FileChoice, Upload, useSource } from "./source.js";
import { useDraft, useLoaded } from "./state.js";
import { Action, Box, Card, Choice, Field, Note, Problem, Tick, html, toggled } from "./ui.js";

const LEVEL = { "level.method": "b3lyp", "level.basis": "6-31g*" };
const FORMS = {
  learn: ["Learn a polymer", Learn],
  compute: ["Compute a dataset", Compute],
  train: ["Train a model", Train],
  evaluate: ["Evaluate a model", Evaluate],
  "import-dataset": ["Import a dataset", (given) => html`<${Import} ...${given} view="datasets" />`],
  "import-model": ["Import a model", (given) => html`<${Import} ...${given} view="models" />`],
};

export function Make({ items: [asked], query, catalog }) {
  const chosen = Object.hasOwn(FORMS, asked) ? asked : "learn";
  const [title, Form] = FORMS[chosen];
  return html`
    <aside class="card entries">
      ${Object.entries(FORMS).map(([name, [text]]) => html`<a href="#make/${name}" aria-current=${name === chosen ? "page" : null}><b>${text}</b></a>`)}
    </aside>
    <${Card} title=${title}><div class="form"><${Form} key=${chosen} query=${query} catalog=${catalog} /></div><//>`;
}

/** A form's draft, with the parts that read and show it. */
function useForm(name, initial) {
  const [draft, change] = useDraft(`make ${name}`, initial);
  return {
    draft,
    change,
    box: (name, attributes) => html`<${Box} name=${name} draft=${draft} change=${change} ...${attributes} />`,
    numbers: (...names) => Object.fromEntries(names.map((name) => [name, typedNumber(draft[name], name)])),
    level: () => ({ level: { method: draft["level.method"], basis: draft["level.basis"] } }),
  };
}

const follow = (job) => (location.hash = `#jobs/${job.id}`);

/** `body()` gives the request but for its `name`, or nothing while the form lacks its subject. */
function Start({ kind, path, name, body, most }) {
  let request, fault;
  try {
    request = body();
  } catch (error) {
    fault = error;
  }
  const named = (name) => (kind === "evaluation" ? request : { ...request, name });
  const { value: cost, error } = useLoaded(request, () => request && post(route("costs", kind), named("estimate")), { delay: 0.6 });
  async function start() {
    if (fault) throw fault;
    if (name === "") throw refusal({ field: "name", reason: "give it one" });
    follow(await post(path, named(name)));
  }
  return html`
    <${Problem} error=${fault ?? error} quiet />
    ${request && !error && html`
      <p class="cost" role="status">
        ${cost
          ? `${most ? "At most about" : "About"} ${duration(cost.seconds)} of one core, ${size(cost.memory_bytes)} of memory and ${size(cost.disk_bytes)} of disk.`
          : html`<progress /> Estimating the cost`}
      </p>
      <div><${Action} key=${name} class="primary" run=${start}>Start<//></div>`}`;
}

function Learn({ catalog }) {
  const { draft, change, box, numbers, level } = useForm("learn", { name: "", smiles: "", base: "", max_references: "80", target_rmse: "1.5e-4", ...LEVEL });
  const { structure, open, upload } = useSource();
  const smiles = draft.smiles.split(/\s+/).filter(Boolean);
  const subject = smiles.length ? { smiles } : structure && { structure: structure.id };
  const body = () => subject && { ...subject, ...level(), ...numbers("max_references", "target_rmse"), base: draft.base || null };
  const bases = catalog.models.filter((model) => !model.family && !model.shipped).map(({ name }) => [name]);
  return html`
    <${Note}>It computes references on fragments, and fits a model that serves any conformation of the polymer.<//>
    ${box("name")}
    ${box("smiles", { placeholder: structure ? `none: learn from ${structure.name ?? structure.formula}` : "a repeat unit, such as [*]CC([*])Cl" })}
    ${!smiles.length && html`<${FileChoice} open=${open} /><${Upload} upload=${upload} />`}
    <div class="pair">${box("level.method")}${box("level.basis")}${box("max_references")}${box("target_rmse")}</div>
    ${bases.length > 0 && html`<${Choice} label="Build on" value=${draft.base} choose=${(base) => change({ base })} options=${[["", "nothing"], ...bases]} />`}
    <${Start} kind="learning" path=${route("models", "learn")} name=${draft.name} body=${body} most />`;
}

function Compute({ catalog }) {
  const { draft, change, box, numbers, level } = useForm("compute", { name: "", family: "polyethylene", monomers: "4", count: "20", ...LEVEL });
  const { structure, open, upload } = useSource();
  const subject = () => (draft.family ? { family: draft.family, ...numbers("monomers") } : structure && { structure: structure.id });
  const body = () => subject() && { ...subject(), ...level(), ...numbers("count") };
  const frames = ["", structure ? `the frames of ${structure.name ?? structure.formula}` : "the frames of a file"];
  return html`
    ${box("name")}
    <${Choice} label="Of" value=${draft.family} choose=${(family) => change({ family })}
      options=${[...catalog.families.map(({ name }) => [name, `straight ${name}`]), frames]} />
    ${draft.family ? box("monomers") : html`<${FileChoice} open=${open} /><${Upload} upload=${upload} />`}
    ${box("count")}
    <div class="pair">${box("level.method")}${box("level.basis")}</div>
    <${Start} kind="dataset" path=${route("datasets")} name=${draft.name} body=${body} />`;
}

function Train({ query, catalog }) {
  const { draft, change, box, numbers } = useForm("train", { name: "", datasets: [], holdout: "2" });
  useEffect(() => void (query.datasets && change({ datasets: [query.datasets] })), [query.datasets]);
  const datasets = draft.datasets.filter((name) => catalog.datasets.some((dataset) => dataset.name === name));
  return html`
    ${box("name")}
    <fieldset>
      <legend>Datasets</legend>
      ${catalog.datasets.map(({ name, rows }) => html`
        <${Tick} checked=${datasets.includes(name)} set=${(isIn) => change({ datasets: toggled(datasets, name, isIn) })}>${name}, ${rows} rows<//>`)}
      ${!catalog.datasets.length && html`<${Note}>There is none yet: compute or import one.<//>`}
    </fieldset>
    ${box("holdout")}
    <${Start} kind="training" path=${route("models")} name=${draft.name} body=${() => datasets.length > 0 && { datasets, ...numbers("holdout") }} />`;
}

function Evaluate({ query, catalog }) {
  const { draft, change, box, numbers } = useForm("evaluate", { model: "", dataset: "", energies: "0" });
  useEffect(() => void (query.model && change({ model: query.model })), [query.model]);
  const picked = (entries, wanted) => entries.find(({ name }) => name === wanted) ?? entries[0];
  const model = picked(catalog.models, draft.model);
  const fitting = catalog.datasets.filter((dataset) => canScore(model, dataset));
  const dataset = picked(fitting, draft.dataset);
  const names = (entries) => entries.map(({ name }) => [name]);
  return html`
    <${Choice} label="Model" value=${model.name} choose=${(model) => change({ model })} options=${names(catalog.models)} />
    ${dataset
      ? html`<${Choice} label="Dataset" value=${dataset.name} choose=${(dataset) => change({ dataset })} options=${names(fitting)} />`
      : html`<${Note}>No dataset is of this model’s family and level: compute or import one.<//>`}
    ${box("energies")}
    <${Start} kind="evaluation" path=${route("evaluations")} body=${() => dataset && { model: model.name, dataset: dataset.name, ...numbers("energies") }} />`;
}

function Import({ view }) {
  const { draft, box } = useForm(`import ${view}`, { name: "" });
  const [file, setFile] = useState(null);
  const name = draft.name || file?.name.replace(/\.[^.]*$/, "");
  return html`
    <${Field} label="File"><input type="file" accept=".h5,.hdf5" onChange=${({ target }) => setFile(target.files[0])} /><//>
    ${box("name", { placeholder: name })}
    ${file && html`
      <p class="cost">${size(file.size)} will be sent, and checked.</p>
      <div><${Action} class="primary" run=${() => send(route(view, "import", { name }), file).then(follow)}>Start<//></div>`}`;
}
