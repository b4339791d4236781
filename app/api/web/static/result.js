// What a job that succeeded has to show.

import { Chart } from "./chart.js";
import { KCAL_MOL } from "./format.js";
import { Matrices } from "./matrices.js";
import { Picture } from "./reports.js";
import { Scores } from "./scores.js";
import { Card, Facts, Warnings, html } from "./ui.js";

export function Result({ job, catalog }) {
  const { kind, result } = job;
  if (["prediction", "relaxation", "reference", "trajectory", "energy"].includes(kind)) return html`<${Matrices} job=${job} />`;
  if (kind === "analysis") return html`<${Card} title="Report"><${Picture} job=${job} /><//>`;
  if (kind === "evaluation") return html`<${Card} title="Errors"><${Scores} scores=${[{ ...result, dataset: null }]} /><//>`;
  if (kind === "scan") return html`<${Scan} result=${result} />`;

  const { model, dataset, metrics, warnings, ...rest } = result;
  const [made, rows] = [catalog.models.find(({ id }) => id === model), catalog.datasets.find(({ id }) => id === dataset)];
  return html`
    <${Card} title="Result">
      <${Warnings} of=${warnings} />
      <${Facts} of=${{
        Model: made && html`<a href="#models/${made.name}">${made.name}</a>`,
        Dataset: rows && html`<a href="#datasets/${rows.name}">${rows.name}</a>`,
        ...Object.fromEntries(Object.entries(rest).map(([name, value]) => [name.replaceAll("_", " "), value])),
      }} />
      ${metrics?.length > 0 && html`<${Scores} scores=${metrics} />`}
      ${made && html`<a class="button primary" href="#predict/${made.name}">Predict with it</a>`}
    <//>`;
}

function Scan({ result }) {
  const curves = { "Force, nN": result.force_nn, "Energy above nominal, kcal/mol": result.local_strain_energy.map((energy) => KCAL_MOL * energy) };
  return html`
    <div class="halves">${Object.entries(curves).map(([title, ys]) => html`
      <${Card} title=${title}><${Chart} xs=${result.strain} series=${{ [title]: ys }} xLabel="strain" line /><//>`)}
    </div>`;
}
