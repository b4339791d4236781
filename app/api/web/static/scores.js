// A model's errors against references.

import { count, number } from "./format.js";
import { Table, html } from "./ui.js";

export const Scores = ({ scores }) => html`
  <${Table} rows=${scores} columns=${{
    Dataset: (score) => (score.dataset_id ? html`<a href="#datasets/${score.dataset_id}">${score.dataset}</a>` : score.dataset),
    Rows: (score) => score.conformations,
    "Seen in training": (score) => score.seen_in_training,
    Purified: (score) => score.purified,
    "1-RDM RMSE": (score) => score.rdm1_rmse,
    Expected: (score) => score.estimated_rmse,
    "Largest error": (score) => score.rdm1_max_error,
    "Energy RMSE, kcal/mol": ({ energy_rmse_kcal_mol: rmse, energies }) => (rmse == null ? null : `${number(rmse)}, of ${count(energies, "row")}`),
    "Cumulant RMSE": (score) => score.cumulant_rmse,
  }} />`;
