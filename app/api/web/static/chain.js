// A straight chain as it is being typed: its blocks, and its distances as the service reads them.

import { refusal, route, send } from "./api.js";
import { typedNumber } from "./format.js";

const MOST_BLOCKS = 100000;

/** The `sequence` and the `nominal` distances of so many monomers, if the model serves them. */
export function chainOf(model, family, text) {
  const monomers = typedNumber(text, "monomers");
  const [least, most] = [model.shortest_chain, MOST_BLOCKS - family.repeat.length + 1].map((blocks) => monomersFor(family, blocks));
  const repeats = (monomers - family.monomers_in_caps) / family.monomers_per_repeat;
  if (!(Number.isInteger(repeats) && monomers >= least && monomers <= most)) {
    const steps = family.monomers_per_repeat > 1 ? `, in steps of ${family.monomers_per_repeat}` : "";
    throw refusal({ field: "monomers", reason: `${model.name} serves ${least} to ${most}${steps}, not “${text}”` });
  }
  const sequence = [family.start, ...Array(repeats).fill(family.repeat).flat(), family.end];
  const joins = new Map(family.nominal_distances.map(([left, right, distance]) => [`${left} ${right}`, distance]));
  return { monomers, sequence, nominal: sequence.slice(1).map((right, at) => joins.get(`${sequence[at]} ${right}`)) };
}

export const monomersFor = (family, blocks) =>
  family.monomers_in_caps + Math.ceil((blocks - 2) / family.repeat.length) * family.monomers_per_repeat;

export const written = (rows) => rows.map((row) => row.map((distance) => Number(distance.toFixed(6))).join(" ")).join("\n");

/** The rows of distances in a text, read as a table file is. A list in brackets, or a single column, is one row. */
export async function readDistances(text, family, { monomers, nominal }) {
  const lines = text.replace(/[[\]]/g, "").trim().split(/\s*\n\s*/);
  const isColumn = nominal.length > 1 && lines.length > 1 && lines.every((line) => /^[\d.]+(,\d+)?$/.test(line));
  try {
    const table = lines.join(isColumn ? "\t" : "\n");
    return (await send(route("chains", "from-csv", { family: family.name, monomers }), table)).conformations;
  } catch (error) {
    if (error.status !== 422) throw error;
    const where = error.field === "file" ? "" : `${error.field}: `;
    throw refusal({ field: "distances", reason: where + error.reason, status: 422 });
  }
}
