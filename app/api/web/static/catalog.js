// The Models and Datasets views: metrics, lineage and report pictures.

import { everything, get, route, run } from "./api.js";
import { button, card, download, facts, fill, html, levelName, link, moment, note, size, table } from "./dom.js";
import { progress } from "./jobs.js";
import { picture } from "./result.js";

const bothLists = () => Promise.all(["models", "datasets"].map(everything));
const blockCounts = (sequences) => [...new Set(sequences.map((sequence) => sequence.length))].join(", ");

export async function models(name) {
  const [all, datasets] = await bothLists();
  return browser("models", all, name, "polyrdm train", async (model) => {
    const alike = datasets.filter(({ family, level }) => family === model.family && sameLevel(level, model.level));
    const errors = alike.map(({ name }) => [`Errors on ${name}`, { analysis: "errors", model: model.name, dataset: name }]);
    const ofChains = model.family && {
      Matrix: { analysis: "matrix", model: model.name },
      "Response to a stretch": { analysis: "stretch", model: model.name, join: model.shortest_chain >> 1 },
      Environments: { analysis: "environments", model: model.name },
      "Fall-off": { analysis: "falloff", models: [model.name] },
    };
    return [
      overview("models", model, { Method: model.method, "Shortest chain": model.family && `${model.shortest_chain} blocks` }, [
        model.family
          ? html("a", { href: `#predict/${model.name}`, class: "button primary" }, "Predict with it")
          : html("code", {}, `polyrdm predict ${model.name} --structure FILE`),
        model.warnings.map((warning) => html("p", { class: "warning" }, warning)),
      ]),
      card("Accuracy", metrics(model.metrics)),
      html("div", { class: "halves" }, card("Trained on", lineage(model, datasets)), card("Settings", facts(model.settings))),
      await reports(model, { ...ofChains, ...Object.fromEntries(errors) }),
    ];
  });
}

export async function datasets(name) {
  const [models, all] = await bothLists();
  return browser("datasets", all, name, "polyrdm datasets compute, or polyrdm datasets import", async (dataset) => {
    const uses = models.flatMap((model) => [
      ...model.datasets.filter(({ id }) => id === dataset.id).map(({ rows }) => ({ model, use: "trained", rows })),
      ...model.metrics
        .filter((score) => score.dataset_id === dataset.id)
        .map((score) => ({ model, use: "scored", rows: score.conformations, rmse: score.rdm1_rmse })),
    ]);
    const parts = table(dataset.parts, {
      Blocks: (part) => part.sequence.length,
      Orbitals: (part) => part.n_orbitals,
      Rows: (part) => part.rows,
      Sequence: (part) => part.formula ?? part.sequence.join(" "),
    });
    const usedBy = table(uses, {
      Model: ({ model }) => link(`#models/${model.name}`, model.name),
      Use: ({ use }) => use,
      Rows: ({ rows }) => rows,
      "1-RDM RMSE": ({ rmse }) => rmse,
    });
    return [
      overview("datasets", dataset, { Rows: dataset.rows, "Cumulant range": dataset.cumulant_range, Program: dataset.program }),
      card("Chains", parts),
      card("Used by", uses.length ? usedBy : note("No model has been trained or scored on it.")),
      await reports(dataset, {
        ...(dataset.family && {
          Matrix: { analysis: "matrix", dataset: dataset.name },
          Environments: { analysis: "environments", dataset: dataset.name },
          "Fall-off": { analysis: "falloff", datasets: [dataset.name] },
        }),
        "Learning curve": { analysis: "learning_curve", dataset: dataset.name },
      }),
    ];
  });
}

const sameLevel = (one, other) => Object.keys(one).every((key) => one[key] === other[key]);

/** A list of entries beside the details of one, which `name` picks by name or by id. */
async function browser(view, entries, name, command, details) {
  if (!entries.length) return card(`No ${view} yet`, note(`Make one with ${command}.`));
  const chosen = name ? entries.find((entry) => entry.name === name || entry.id === name) : entries[0];
  const list = entries.map((entry) =>
    html(
      "a",
      { href: `#${view}/${entry.name}`, "aria-current": entry === chosen && "page" },
      html("b", {}, entry.name),
      `${entry.family ?? "structures"} · ${levelName(entry.level)}`,
    ),
  );
  const content = chosen ? await details(chosen) : note(`There is no ${name} among the ${view}.`);
  return [html("aside", { class: "card entries" }, list), html("div", { class: "stack" }, content)];
}

function overview(view, entry, more, buttons) {
  const described = facts({
    Family: entry.family,
    Level: `${levelName(entry.level)}, ${entry.level.auxbasis ? `fitted with ${entry.level.auxbasis}` : "exact integrals"}`,
    ...more,
    Made: entry.shipped ? "shipped with polyrdm" : link(`#jobs/${entry.id}`, moment(entry.created)),
    "SHA-256": html("code", {}, entry.file.sha256),
  });
  const file = download(route(view, entry.name, "export"), `Download, ${size(entry.file.size)}`);
  return card(entry.name, described, html("div", { class: "row" }, file, buttons));
}

function metrics(scores) {
  if (!scores.length) return note("It has not been scored. Score it with polyrdm evaluate.");
  return table(scores, {
    Dataset: (score) => (score.dataset_id ? link(`#datasets/${score.dataset_id}`, score.dataset) : score.dataset),
    Rows: (score) => score.conformations,
    "Seen in training": (score) => score.seen_in_training,
    "1-RDM RMSE": (score) => score.rdm1_rmse,
    "Largest error": (score) => score.rdm1_max_error,
    "Trace RMSE": (score) => score.trace_rmse,
    "Energy RMSE, kcal/mol": (score) => score.energy_rmse_kcal_mol,
    "Cumulant RMSE": (score) => score.cumulant_rmse,
  });
}

function lineage(model, datasets) {
  return table(model.datasets, {
    Dataset: ({ id, name }) => (datasets.some((known) => known.id === id) ? link(`#datasets/${id}`, name) : name),
    Rows: (source) => source.rows,
    Blocks: (source) => source.sequences && blockCounts(source.sequences),
    Molecules: (source) => source.formulas?.length,
    "Computed by": (source) => source.program,
  });
}

/** The pictures already drawn of an entry, and a button for each of `requests`. */
async function reports(entry, requests) {
  const { items } = await get(`${route("jobs")}?kind=analysis&status=succeeded&limit=200`);
  const isOfEntry = (job) => job.created > entry.created && job.label.split(/,? /).slice(2).includes(entry.name);
  const latest = new Map(items.filter(isOfEntry).reverse().map((job) => [job.label, job]));
  const [gallery, messages] = [html("div", { class: "gallery" }), html("div")];
  const draw = () => fill(gallery, [...latest.values()].reverse().map(picture));
  const add = async (request) => {
    const job = await run("analyses", request, (state) => fill(messages, progress(state)));
    latest.set(job.label, job);
    fill(messages);
    draw();
  };
  const buttons = Object.entries(requests).map(([text, request]) => button(text, () => add(request), messages));
  return card("Report pictures", html("div", { class: "row" }, "Draw", buttons), messages, draw());
}
