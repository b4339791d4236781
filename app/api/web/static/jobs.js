// The Jobs view: a live list, and one job with its result.

import { follow, get, hasEnded, pause, post, route } from "./api.js";
import { button, card, facts, fill, html, link, moment, note, problem, table } from "./dom.js";
import { resultView } from "./result.js";

const PAGE = 30;

export const jobs = (id, signal) => (id ? oneJob(id, signal) : allJobs(signal));

export function progress({ status, progress: { done, total } }) {
  const counted = total > 1 && status !== "succeeded";
  return html(
    "span",
    { class: "row" },
    html("span", { class: `status ${status}` }, status),
    status === "running" && html("progress", counted ? { value: done, max: total } : {}),
    counted && `${done} of ${total}`,
  );
}

/** Cancel or Retry, whichever applies. `then` is given the job's new state. */
export function actions(job, then = () => {}, errors = html("div")) {
  if (job.status === "succeeded") return null;
  const [text, action] = hasEnded(job) ? ["Retry", "retry"] : ["Cancel", "cancel"];
  return button(text, () => post(route("jobs", job.id, action)).then(then), errors);
}

async function allJobs(signal) {
  const [list, errors, outage] = [html("div"), html("div"), html("div")];
  const statuses = ["queued", "running", "succeeded", "failed", "cancelled"];
  const filter = html(
    "select",
    { "aria-label": "Status", onchange: () => turnTo([]) },
    html("option", { value: "" }, "any status"),
    statuses.map((status) => html("option", {}, status)),
  );
  let cursors = [];
  let onShow;

  async function refresh() {
    const query = Object.entries({ limit: PAGE, status: filter.value, cursor: cursors.at(-1) }).filter(([, value]) => value);
    const page = await get(`${route("jobs")}?${new URLSearchParams(query)}`);
    // Redrawing an unchanged list would take the focus, and a click, from under the user.
    if (onShow === (onShow = JSON.stringify([query, page]))) return;
    const pager = html(
      "div",
      { class: "row" },
      cursors.length > 0 && button("Newer", () => turnTo(cursors.slice(0, -1)), errors),
      page.next && button("Older", () => turnTo([...cursors, page.next]), errors),
    );
    fill(list, page.items.length ? jobTable(page.items, (job) => actions(job, refresh, errors)) : note("There are no jobs."), pager);
  }
  function turnTo(pages) {
    cursors = pages;
    return refresh();
  }
  async function keepFresh() {
    for (await pause(1); !signal.aborted; await pause(1)) {
      if (!document.hidden) fill(outage, await refresh().catch(problem));
    }
  }

  await refresh();
  keepFresh();
  return card(["Jobs", filter], outage, errors, list);
}

function jobTable(items, act) {
  return table(items, {
    Job: (job) => link(`#jobs/${job.id}`, job.label),
    Kind: (job) => job.kind,
    Status: progress,
    Submitted: (job) => moment(job.created),
    Took: duration,
    Error: (job) => job.error?.detail,
    "": act,
  });
}

function duration({ started, finished }) {
  return started && finished ? `${((new Date(finished) - new Date(started)) / 1000).toFixed(2)} s` : null;
}

async function oneJob(id, signal) {
  const [state, errors, outcome] = [html("div"), html("div"), html("div", { class: "stack" })];
  const opening = await get(route("jobs", id));

  function draw(job) {
    const made = job.kind !== "evaluation" && ["model", "dataset"].find((kind) => job.result?.[kind]);
    const described = facts({
      Id: job.id,
      Status: progress(job),
      Submitted: moment(job.created),
      Took: duration(job),
      Worker: job.worker,
      Made: made ? link(`#${made}s/${job.result[made]}`, `${made} ${job.label}`) : null,
      Log: hasEnded(job) ? link(route("jobs", job.id, "log"), "attempts and PySCF's output") : null,
    });
    fill(state, described, job.error && problem({ message: job.error.detail }), actions(job, watch, errors));
  }
  function watch(job) {
    fill(outcome);
    follow(job, draw, signal).then(ending).catch(problem).then((content) => fill(outcome, content));
  }
  async function ending(job) {
    if (job.status === "succeeded") return resultView(job);
    const { items } = await get(`${route("jobs", job.id, "rows")}?status=failed`);
    return items.length > 0 && card("Rows that failed", jobTable(items, () => null));
  }

  watch(opening);
  return html("div", { class: "stack" }, card(`${opening.label} · ${opening.kind}`, state, errors), outcome);
}
