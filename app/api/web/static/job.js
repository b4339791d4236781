// One job: what it was asked, how it stands, and what it gave.

import { useEffect, useRef, useState } from "preact/hooks";
import { everything, hasEnded, post, remove, route } from "./api.js";
import { duration, levelName, moment, number } from "./format.js";
import { Result } from "./result.js";
import { Uploaded } from "./source.js";
import { useGet, useJob, useLoaded } from "./state.js";
import { Action, Card, Facts, LABELS, Problem, Table, html } from "./ui.js";

export function Progress({ job: { status, kind, progress: { done, total, rmse, seconds_left } } }) {
  const isCounted = total > 1 && status !== "succeeded";
  const share = ["dataset", "learning"].includes(kind) ? `${done} of ${total}` : `${Math.floor((100 * done) / total)}%`;
  return html`
    <span class="row">
      <span class="status ${status}">${status}</span>
      ${status === "running" && html`<progress ...${isCounted ? { value: done, max: total } : {}} />`}
      ${[isCounted && share, rmse && `error so far ${number(rmse)}`, seconds_left && `${duration(seconds_left)} left in this round`].filter(Boolean).join(", ")}
    </span>`;
}

/** Cancel or Retry, whichever applies. */
export function Steer({ job, then }) {
  const [text, action] = hasEnded(job) ? ["Retry", "retry"] : ["Cancel", "cancel"];
  return job.status !== "succeeded" && html`<${Action} run=${() => post(route("jobs", job.id, action)).then(then)}>${text}<//>`;
}

export const JobTable = ({ jobs, then }) => html`
  <${Table} rows=${jobs} columns=${{
    Job: (job) => html`<a href="#jobs/${job.id}">${job.label}</a>`,
    Kind: (job) => job.kind,
    Status: (job) => html`<${Progress} job=${job} />`,
    Submitted: (job) => moment(job.created),
    Took: took,
    Error: (job) => job.error?.detail,
    "": (job) => (then ? html`<${Steer} job=${job} then=${then} />` : null),
  }} />`;

const took = ({ started, finished }) => (started && finished ? duration((new Date(finished) - new Date(started)) / 1000) : null);

/** `succeeded` is told of the job once it has. With `reveal`, it is scrolled into view, as a phone needs. */
export function JobPanel({ id, catalog, succeeded, reveal, children }) {
  const { value: job, error, reload } = useJob(id);
  const request = useGet(route("jobs", id, "request")).value;
  const element = useRef();
  useEffect(() => void (reveal && element.current.scrollIntoView({ block: "nearest" })), [!job]);
  useEffect(() => {
    if (job?.status !== "succeeded") return;
    succeeded?.(job);
    if (job.result.model || job.result.dataset) catalog.reload();
  }, [job?.status]);

  async function discard() {
    if (!confirm("Delete this job, with its result and logs?")) return;
    await remove(route("jobs", id));
    location.hash = "#jobs";
  }
  const isRefused = job?.error?.atoms && typeof request?.structure === "string";
  const isRow = job?.kind === "row";
  return html`
    <div class="stack" ref=${element} data-job=${id}>
      ${children}
      <${Problem} error=${error} />
      ${job && html`
        <${Card} title="${job.label} · ${job.kind}" beside=${html`<${Progress} job=${job} />`}>
          <${Problem} error=${!isRefused && job.error} />
          <div class="row">
            ${!isRow && html`<${Steer} job=${job} then=${reload} />`}
            <details open=${!reveal}>
              <summary>Request</summary>
              <${Facts} of=${{ ...described(request, catalog), Submitted: moment(job.created), Took: took(job), Worker: job.worker }} />
              ${hasEnded(job) && !isRow && html`<${Action} run=${discard}>Delete job<//>`}
            </details>
            ${job.queue && html`<${Log} job=${job} />`}
          </div>
        <//>`}
      ${isRefused && html`<${Uploaded} id=${request.structure} refusal=${job.error} />`}
      ${job?.status === "succeeded" && html`<${Result} job=${job} catalog=${catalog} />`}
      ${["dataset", "learning"].includes(job?.kind) && html`<${Rows} job=${job} />`}
    </div>`;
}

/** A request with names for ids, and the page's words for its fields. */
function described(request, catalog) {
  const named = (view) => (id) => {
    const name = catalog[view].find((entry) => entry.id === id)?.name;
    return name ? html`<a href="#${view}/${name}">${name}</a>` : "one that is no longer listed";
  };
  const readers = {
    model: named("models"),
    dataset: named("datasets"),
    datasets: (ids) => (Array.isArray(ids) ? ids.map(named("datasets")) : Object.keys(ids)),
    models: Object.keys,
    level: (level) => levelName({ method: "b3lyp", basis: "6-31g*", grid_level: 3, ...level }),
    structure: (given) => (typeof given === "string" ? null : `${given.elements.length} atoms`),
  };
  const given = Object.entries(request ?? {}).filter(([, value]) => value != null && value !== false && value.length !== 0);
  return Object.fromEntries(given.map(([name, value]) => [LABELS[name] ?? name, readers[name] ? readers[name](value) : value]));
}

function Log({ job }) {
  const [isOpen, setOpen] = useState(false);
  const { last } = useGet(isOpen && route("jobs", job.id, "log"), { again: () => (isOpen ? 2 : null) });
  return html`<details onToggle=${({ target }) => setOpen(target.open)}><summary>Log</summary><pre tabindex="0">${last || "Nothing yet."}</pre></details>`;
}

/** Those that failed come first. Each row's own page has its log. */
function Rows({ job }) {
  // A longer list is asked for less often, so that watching costs the service the same at any size.
  const again = (rows = []) => (hasEnded(job) ? null : Math.max(3, rows.length / 30));
  const { last } = useLoaded([job.id, job.status], () => everything("jobs", job.id, "rows"), { again });
  const order = (row) => ["failed", "running", "queued", "cancelled", "succeeded"].indexOf(row.status);
  const failed = last?.filter((row) => row.status === "failed").length;
  return last?.length > 0 && html`
    <${Card} title="Rows, each with its log" beside=${failed > 0 && html`<span class="failed">${failed} failed</span>`}>
      <${JobTable} jobs=${last.toSorted((a, b) => order(a) - order(b))} />
    <//>`;
}
