// The Datasets view.

import { Entries, Overview } from "./entries.js";
import { Reports } from "./reports.js";
import { Card, Note, Table, html } from "./ui.js";

const MAKING = { "make/compute": "Compute", "make/import-dataset": "Import" };

export const Datasets = ({ items: [name], catalog }) =>
  html`<${Entries} view="datasets" name=${name} catalog=${catalog} making=${MAKING} Details=${Dataset} />`;

function Dataset({ entry: dataset, catalog }) {
  const { name, id } = dataset;
  const uses = catalog.models.flatMap((model) => [
    ...model.datasets.filter((source) => source.id === id).map(({ rows }) => ({ model, use: "trained", rows })),
    ...model.metrics
      .filter((score) => score.dataset_id === id)
      .map((score) => ({ model, use: "scored", rows: score.conformations, rmse: score.rdm1_rmse })),
  ]);
  const ofChains = dataset.family && {
    Matrix: { analysis: "matrix", dataset: name },
    Environments: { analysis: "environments", dataset: name },
    "Fall-off": { analysis: "falloff", datasets: [name] },
  };
  return html`
    <${Overview} view="datasets" entry=${dataset} catalog=${catalog} facts=${{ Rows: dataset.rows, "Cumulant range": dataset.cumulant_range, Program: dataset.program }}>
      <a class="button primary" href="#make/train?datasets=${name}">Train on it</a>
    <//>
    <${Card} title="Molecules">
      <${Table} rows=${dataset.parts} columns=${{
        Of: (part) => part.formula ?? part.sequence,
        Orbitals: (part) => part.n_orbitals,
        Rows: (part) => part.rows,
      }} />
    <//>
    <${Card} title="Used by">
      ${uses.length
        ? html`<${Table} rows=${uses} columns=${{
            Model: ({ model }) => html`<a href="#models/${model.name}">${model.name}</a>`,
            Use: ({ use }) => use,
            Rows: ({ rows }) => rows,
            "1-RDM RMSE": ({ rmse }) => rmse,
          }} />`
        : html`<${Note}>No model has been trained or scored on it.<//>`}
    <//>
    <${Reports} entry=${dataset} requests=${{ ...ofChains, "Learning curve": { analysis: "learning_curve", dataset: name } }} />`;
}
