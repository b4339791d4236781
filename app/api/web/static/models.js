// The Models view, and models side by side.

import { Entries, Overview, canScore } from "./entries.js";
import { count, levelName, size } from "./format.js";
import { Reports } from "./reports.js";
import { Scores } from "./scores.js";
import { Card, Facts, Note, Table, Tick, Warnings, html, toggled } from "./ui.js";

const MAKING = { "make/learn": "Learn", "make/train": "Train", "make/import-model": "Import", compare: "Compare" };

export const Models = ({ items: [name], catalog }) =>
  html`<${Entries} view="models" name=${name} catalog=${catalog} making=${MAKING} Details=${Model} />`;

function Model({ entry: model, catalog }) {
  const { name, family } = model;
  const errors = catalog.datasets
    .filter((dataset) => canScore(model, dataset))
    .map((dataset) => [`Errors on ${dataset.name}`, { analysis: "errors", model: name, dataset: dataset.name }]);
  const ofChains = family && {
    Matrix: { analysis: "matrix", model: name },
    "Response to a stretch": { analysis: "stretch", model: name, join: model.shortest_chain >> 1 },
    Environments: { analysis: "environments", model: name },
    "Fall-off": { analysis: "falloff", models: [name] },
    ...(model.level.method === "ccsd" && { Correlation: { analysis: "correlation", model: name } }),
  };
  const isListed = (source) => catalog.datasets.some(({ id }) => id === source.id);
  return html`
    <${Overview} view="models" entry=${model} catalog=${catalog} facts=${{ Method: model.method, "Shortest chain": family && count(model.shortest_chain, "block") }}>
      <a class="button primary" href="#predict/${name}">Predict with it</a>
      <a class="button" href="#make/evaluate?model=${name}">Evaluate</a>
    <//>
    <${Warnings} of=${model.warnings} />
    <${Card} title="Accuracy">${model.metrics.length ? html`<${Scores} scores=${model.metrics} />` : html`<${Note}>It has not been scored.<//>`}<//>
    <div class="halves">
      <${Card} title="Trained on">
        <${Table} rows=${model.datasets} columns=${{
          Dataset: (source) => (isListed(source) ? html`<a href="#datasets/${source.id}">${source.name}</a>` : source.name),
          Holds: contents,
          "Computed by": (source) => source.program,
        }} />
      <//>
      <${Card} title="Settings"><${Facts} of=${model.settings} /><//>
    </div>
    <${Reports} entry=${model} requests=${{ ...ofChains, ...Object.fromEntries(errors) }} />`;
}

function contents({ rows, sequences, formulas }) {
  const lengths = [...new Set(sequences?.map((sequence) => sequence.length))].join(" and ");
  return `${count(rows, "row")} of ${sequences ? `chains of ${lengths} blocks` : count(formulas.length, "molecule")}`;
}

/** The address lists the models. Each one's latest score on each dataset is shown. */
export function Compare({ items: [names = ""], catalog }) {
  const chosen = catalog.models.filter(({ name }) => names.split(",").includes(name));
  const scored = (score) => `1-RDM RMSE on ${score.dataset}${score.purified ? "" : ", raw"}`;
  const traits = {
    Family: (model) => model.family ?? "structures",
    Level: (model) => levelName(model.level),
    Method: (model) => model.method,
    "Training rows": (model) => model.datasets.reduce((sum, { rows }) => sum + rows, 0),
    "RMSE expected in training": (model) => model.training_rmse,
    File: (model) => size(model.file.size),
    Warnings: (model) => model.warnings.length,
  };
  for (const trait of chosen.flatMap((model) => model.metrics.map(scored))) {
    traits[trait] = (model) => model.metrics.findLast((score) => scored(score) === trait)?.rdm1_rmse;
  }
  const choose = (model, isIn) => location.replace(`#compare/${toggled(chosen, model, isIn).map(({ name }) => name)}`);
  const columns = chosen.map((model) => [`${model.name} `, ([, read]) => read(model)]);
  return html`
    <aside class="card">
      ${catalog.models.map((model) => html`<${Tick} checked=${chosen.includes(model)} set=${(isIn) => choose(model, isIn)}>${model.name}<//>`)}
    </aside>
    <${Card} title="Side by side">
      ${chosen.length
        ? html`<${Table} rows=${Object.entries(traits)} columns=${{ "": ([trait]) => trait, ...Object.fromEntries(columns) }} />`
        : html`<${Note}>Tick some models.<//>`}
    <//>`;
}
