// The pictures of analyses.

import { hasEnded, post, route } from "./api.js";
import { useGet } from "./state.js";
import { Action, Card, Note, Problem, html } from "./ui.js";

export function Picture({ job }) {
  const file = (format) => route("jobs", job.id, "analysis", { format });
  if (!hasEnded(job)) return html`<p class="row"><progress /> Drawing the ${job.label}</p>`;
  if (job.status !== "succeeded") return html`<${Problem} error=${job.error} quiet />`;
  if (!job.file) return html`<${Note}>The ${job.label} has expired; draw it again.<//>`;
  return html`
    <figure>
      <img src=${file("png")} alt=${job.label} />
      <div class="row">${["png", "svg", "json"].map((format) => html`<a class="button" href=${file(format)} download>${format.toUpperCase()}</a>`)}</div>
    </figure>`;
}

/** The latest pictures of a model or dataset, and a button for each of `requests`. */
export function Reports({ entry, requests }) {
  const again = ({ items }) => (items.every(hasEnded) ? null : 1);
  const { value, reload } = useGet(route("jobs", { kind: "analysis", uses: entry.id }), { again });
  const latest = value?.items.filter((job, at, all) => all.findIndex(({ label }) => label === job.label) === at);
  const draw = (request) => post(route("analyses"), request).then(reload);
  return Object.keys(requests).length > 0 && html`
    <${Card} title="Report pictures">
      <div class="row">Draw ${Object.entries(requests).map(([text, request]) => html`<${Action} run=${() => draw(request)}>${text}<//>`)}</div>
      <div class="gallery">${latest?.map((job) => html`<${Picture} key=${job.id} job=${job} />`)}</div>
    <//>`;
}
