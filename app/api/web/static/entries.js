// What the Models and Datasets views share: a list beside one entry.

import { everything, remove, route } from "./api.js";
import { levelName, moment, size } from "./format.js";
import { JobPanel } from "./job.js";
import { useLoaded } from "./state.js";
import { Action, Card, Facts, Note, html } from "./ui.js";

const MAKERS = { models: ["training", "learning", "model_import"], datasets: ["dataset", "import"] };
export const sameLevel = (one, other) => Object.keys(one).every((key) => one[key] === other[key]);
export const canScore = (model, dataset) => (!model.family || model.family === dataset.family) && sameLevel(dataset.level, model.level);

/** `name` picks an entry by its name or id, or the job that is still making one. */
export function Entries({ view, name, catalog, making, Details }) {
  const unfinished = async () => (await Promise.all(["running", "queued"].map((status) => everything("jobs", { status })))).flat();
  const jobs = useLoaded(view, unfinished, { again: () => 3 }).value;
  const entries = catalog[view];
  const coming = jobs?.filter((job) => MAKERS[view].includes(job.kind) && !entries.some((entry) => entry.name === job.label));
  useLoaded([view, coming?.length], catalog.reload);
  const chosen = name ? entries.find((entry) => [entry.name, entry.id].includes(name)) : entries[0];
  const maker = !chosen && coming?.find((job) => !name || [job.label, job.id].includes(name));
  const link = (name, about, isChosen) => html`<a href="#${view}/${name}" aria-current=${isChosen ? "page" : null}><b>${name}</b>${about}</a>`;
  return html`
    <aside class="stack">
      <div class="card entries">
        ${coming?.map((job) => link(job.label, "being made", job === maker))}
        ${entries.map((entry) => link(entry.name, `${entry.family ?? "structures"} · ${levelName(entry.level)}`, entry === chosen))}
        <div class="row">${Object.entries(making).map(([address, text]) => html`<a class="button" href="#${address}">${text}</a>`)}</div>
      </div>
    </aside>
    <div class="stack">
      ${chosen ? html`<${Details} key=${chosen.id} entry=${chosen} catalog=${catalog} />`
        : maker ? html`<${JobPanel} key=${maker.id} id=${maker.id} catalog=${catalog} />`
        : jobs && html`<${Card} title=${name ? `There is no ${name} among the ${view}` : `No ${view} yet`}><${Note}>The buttons in the list make one.<//><//>`}
    </div>`;
}

export function Overview({ view, entry, catalog, facts, children }) {
  async function discard() {
    if (!confirm(`Delete ${entry.name} for good?`)) return;
    await remove(route(view, entry.id));
    catalog.reload();
    location.hash = `#${view}`;
  }
  return html`
    <${Card} title=${entry.name}>
      <${Facts} of=${{
        Family: entry.family,
        Level: `${levelName(entry.level)}, ${entry.level.auxbasis ? `fitted with ${entry.level.auxbasis}` : "exact integrals"}`,
        ...facts,
        Made: entry.shipped ? "shipped with polyrdm" : html`<a href="#jobs/${entry.id}">${moment(entry.created)}</a>`,
        "SHA-256": html`<code>${entry.file.sha256}</code>`,
      }} />
      <div class="row">
        ${children}
        <a class="button" href="#jobs?uses=${entry.id}">Its jobs</a>
        <a class="button" href=${route(view, entry.name, "export")} download>Download, ${size(entry.file.size)}</a>
        ${!entry.shipped && html`<${Action} run=${discard}>Delete<//>`}
      </div>
    <//>`;
}
