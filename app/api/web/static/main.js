// The address after # names a view and, after slashes, what it shows.

import { render } from "preact";
import { Datasets } from "./datasets.js";
import { Jobs } from "./jobs.js";
import { Make } from "./make.js";
import { Compare, Models } from "./models.js";
import { Predict } from "./predict.js";
import { useAddress, useCatalog, useGet } from "./state.js";
import { Problem, html } from "./ui.js";

const VIEWS = { predict: Predict, jobs: Jobs, models: Models, datasets: Datasets, make: Make, compare: Compare };
const TABS = { predict: "Predict", jobs: "Jobs", models: "Models", datasets: "Datasets", make: "Make" };

function Page() {
  const { steps: [asked, ...items], query } = useAddress();
  const view = Object.hasOwn(VIEWS, asked) ? asked : "predict";
  const { last, error, reload } = useCatalog([view, items[0]]);
  return html`
    <header>
      <a class="brand" href="#predict"><img src="/static/icon.svg" alt="" />polyrdm</a>
      <nav>${Object.entries(TABS).map(([name, text]) => html`<a href="#${name}" aria-current=${name === view ? "page" : null}>${text}</a>`)}</nav>
      <${Health} />
      <a href="/docs" target="_blank">API</a>
    </header>
    <main class=${view}>
      <${Problem} error=${error} quiet />
      ${last && html`<${VIEWS[view]} items=${items} query=${query} catalog=${{ ...last, reload }} />`}
    </main>`;
}

function Health() {
  const { value, error } = useGet("/health", { again: () => 15 });
  return html`<span id="health" role="status" class=${error ? "down" : "up"}>${error?.message ?? (value && "ready")}</span>`;
}

render(html`<${Page} />`, document.body);
