// The address after # names a view and, after a slash, the item that it shows.

import { get, pause } from "./api.js";
import { datasets, models } from "./catalog.js";
import { fill, html, problem } from "./dom.js";
import { jobs } from "./jobs.js";
import { predict } from "./predict.js";

const VIEWS = { predict, jobs, models, datasets };
let leaving = new AbortController();

async function show() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [asked, item] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, asked) ? asked : "predict";
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  const content = await VIEWS[name](item, signal).catch(problem);
  if (!signal.aborted) fill(document.querySelector("main"), html("div", { class: name }, content));
}

async function watchHealth() {
  const status = document.getElementById("health");
  for (;;) {
    const fault = await get("/health").then(() => null, (error) => error.message);
    fill(status, fault ?? "ready").className = fault ? "down" : "up";
    await pause(fault ? 2 : 15);
  }
}

addEventListener("hashchange", show);
show();
watchHealth();
