// The Predict view: choose a model and a chain, and see the result.

import { everything, run } from "./api.js";
import { monomersFor, regularSequence } from "./chain.js";
import { button, card, field, fill, html, levelName, link, note, problem } from "./dom.js";
import { Editor, percent } from "./editor.js";
import { actions, progress } from "./jobs.js";
import { resultView } from "./result.js";

const MOST_BLOCKS = 100000;
const SIGMA = 0.05;
/** By name: the label, whether it is ticked at first, and the only kind of level that has it. */
const PROPERTIES = {
  local_energy: ["Local energy and its gradient", true],
  charges: ["Charges", true],
  dipole: ["Dipole", true],
  bond_orders: ["Bond orders", false],
  occupations: ["Natural occupations", false, "correlated"],
  energy: ["Energy from the RDM (slow)", false],
  levels: ["HOMO, LUMO and gap (slow)", false, "mean field"],
  gradient: ["Gradient from the RDM (slow)", false, "mean field"],
};

let workbench;

/** The view is kept, so that a chain and its result outlast a look at another tab. */
export async function predict(name) {
  const [models, families] = await Promise.all(["models", "families"].map(everything));
  if (!models.length) return note("There is no model yet. Train one with polyrdm train.");
  workbench ??= new Workbench();
  workbench.offer(models.filter((model) => model.family).reverse(), families, name);
  return workbench.elements;
}

class Workbench {
  #choice = html("select", { onchange: () => this.#pickModel() });
  #about = note();
  #monomers = html("input", { type: "number", required: true, onchange: () => this.#pickLength() });
  #strain = html("input", { type: "range", min: -0.1, max: 0.1, step: 0.005, oninput: () => this.#stretch() });
  #strainShown = html("output");
  #properties = html("fieldset");
  #extrapolate = html("input", { type: "checkbox" });
  #messages = html("div");
  #result = html("div", { class: "result" }, note("Press Predict to see the density matrix and the properties."));
  #editor = new Editor(() => this.#edited());

  constructor() {
    const act = (text, action, attributes) => button(text, action, this.#messages, attributes);
    const submit = act("Predict", () => this.#submit("predictions"), { class: "primary" });
    const form = html(
      "aside",
      { class: "card" },
      field("Model", this.#choice),
      this.#about,
      field("Monomers", this.#monomers),
      field(["Strain ", this.#strainShown], this.#strain),
      html(
        "div",
        { class: "row" },
        act("Nominal", () => this.#editor.set(this.#editor.nominal)),
        act("Random", () => this.#editor.set(this.#editor.nominal.map((distance) => distance * (1 + SIGMA * normal())))),
        act("Relax", () => this.#submit("relaxations"), { title: "Find the distances of least energy, and predict there" }),
      ),
      this.#properties,
      html("label", { class: "tick" }, this.#extrapolate, "Allow extrapolation"),
      submit,
      this.#messages,
    );
    this.elements = [form, html("div", { class: "stack" }, card("Chain", this.#editor.element), this.#result)];
  }

  offer(models, families, name) {
    Object.assign(this, { models, families });
    const wanted = [name, this.model?.name, "polyethylene"].map((one) => models.find((model) => model.name === one));
    const model = wanted.find(Boolean) ?? models[0];
    fill(this.#choice, models.map((each) => html("option", { selected: each === model }, each.name)));
    if (model.id !== this.model?.id) this.#pickModel();
  }

  #pickModel() {
    const model = (this.model = this.models[this.#choice.selectedIndex]);
    const family = (this.family = this.families.find(({ name }) => name === model.family));
    const trained = model.datasets.flatMap((dataset) => dataset.sequences.map((sequence) => sequence.length));
    Object.assign(this.#monomers, {
      min: monomersFor(family, model.shortest_chain),
      max: monomersFor(family, MOST_BLOCKS - family.repeat.length + 1),
      step: family.monomers_per_repeat,
      value: monomersFor(family, Math.max(...trained)),
    });
    fill(this.#about, `${levelName(model.level)} · `, link(`#models/${model.name}`, "accuracy and data"));
    const kind = model.level.method === "ccsd" ? "correlated" : "mean field";
    const ticks = Object.entries(PROPERTIES)
      .filter(([, [, , only]]) => (only ?? kind) === kind)
      .map(([value, [label, checked]]) =>
        html("label", { class: "tick" }, html("input", { type: "checkbox", value, checked }), label),
      );
    fill(this.#properties, html("legend", {}, "Properties"), ticks);
    this.#pickLength();
  }

  #pickLength() {
    fill(this.#messages, !this.#monomers.validity.valid && problem(this.#lengthFault()));
    if (!this.#monomers.validity.valid) return;
    this.#editor.start(this.family, regularSequence(this.family, this.#monomers.valueAsNumber));
  }

  #lengthFault() {
    const { min, max, step } = this.#monomers;
    return new Error(`monomers: this model serves ${min} to ${max}${step > 1 ? `, in steps of ${step}` : ""}`);
  }

  #stretch() {
    this.#editor.set(this.#editor.nominal.map((distance) => distance * (1 + this.#strain.valueAsNumber)));
  }

  #edited() {
    const [length, nominal] = [this.#editor.distances, this.#editor.nominal].map((all) => all.reduce((a, b) => a + b));
    this.#strain.value = length / nominal - 1;
    fill(this.#strainShown, `${percent(length / nominal - 1)}, ${length.toFixed(2)} Å long`);
    this.#result.classList.add("stale");
    this.edits = (this.edits ?? 0) + 1;
  }

  async #submit(resource) {
    if (!this.#monomers.validity.valid) throw this.#lengthFault();
    const { edits } = this;
    const body = {
      model: this.model.name,
      monomers: this.#monomers.valueAsNumber,
      distances: this.#editor.edited(),
      properties: [...this.#properties.querySelectorAll(":checked")].map((tick) => tick.value),
      extrapolate: resource === "predictions" ? this.#extrapolate.checked : undefined,
    };
    const job = await run(resource, body, (state) => fill(this.#messages, progress(state), actions(state)));
    fill(this.#result, await resultView(job, { withChain: false }));
    fill(this.#messages);
    // If the chain was edited meanwhile, the result is not of the one on show.
    if (this.edits !== edits) return;
    if (job.result.distances) this.#editor.set(job.result.distances);
    this.#result.classList.remove("stale");
  }
}

/** A standard normal number, by the Box-Muller method. */
const normal = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
