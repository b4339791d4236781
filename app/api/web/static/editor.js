// Editing a chain's distances: by dragging the bar under each join, or as text.

import { WIDTH, chainPicture, nominalDistances } from "./chain.js";
import { field, fill, html, note, svg } from "./dom.js";

const SHOWN_BLOCKS = 48;
const HEIGHT = 110;
const FULL_STRAIN = 0.2;

export class Editor {
  #picture = chainPicture();
  #bars = svg("svg", { class: "strains", viewBox: `0 0 ${WIDTH} ${HEIGHT}` });
  #pair = html("span");
  #strain = html("output");
  #distance = html("input", { type: "number", step: 0.01, min: 0, "aria-label": "Selected distance" });
  #window = html("input", { type: "range", min: 0, value: 0, oninput: () => this.#draw() });
  #windowField = field("Scroll along the chain", this.#window);
  #text = html("textarea", { rows: 3, spellcheck: "false", "aria-label": "All distances" });
  #selected = 0;

  /** `changed` is called after every edit. */
  constructor(changed) {
    this.changed = changed;
    this.#distance.addEventListener("change", () => this.#setSelected(this.#distance.valueAsNumber));
    this.#text.addEventListener("change", () => this.#readText());
    this.#bars.addEventListener("pointerdown", (event) => this.#grab(event));
    this.#bars.addEventListener("pointermove", (event) => this.#drag(event));
    this.element = html(
      "div",
      {},
      this.#picture.element,
      this.#bars,
      this.#windowField,
      html("div", { class: "row" }, this.#pair, this.#distance, "Å", this.#strain),
      note("Drag a bar to stretch that join. Drag the molecule to turn it."),
      html("details", {}, html("summary", {}, "All distances, in ångström"), this.#text),
    );
  }

  start(family, sequence) {
    Object.assign(this, { family, sequence, nominal: nominalDistances(family, sequence) });
    this.#window.max = Math.max(sequence.length - SHOWN_BLOCKS, 0);
    this.#windowField.hidden = sequence.length <= SHOWN_BLOCKS;
    this.#selected = 0;
    this.set(this.nominal);
  }

  set(distances) {
    this.distances = [...distances];
    this.#text.value = distances.map((distance) => distance.toFixed(4)).join(" ");
    this.#text.setCustomValidity("");
    this.#draw();
    this.changed();
  }

  /** The distances to send: none if all are nominal. Throws if the text could not be read. */
  edited() {
    if (!this.#text.validity.valid) throw new Error(this.#text.validationMessage);
    return this.distances.some((distance, at) => distance !== this.nominal[at]) ? this.distances : undefined;
  }

  #readText() {
    const distances = this.#text.value.split(/[\s,;[\]]+/).filter(Boolean).map(Number);
    if (distances.length === this.nominal.length && distances.every(isDistance)) return this.set(distances);
    this.#text.setCustomValidity(`distances: give ${this.nominal.length} positive numbers with decimal points`);
    this.#text.reportValidity();
  }

  #setSelected(distance) {
    this.set(isDistance(distance) ? this.distances.with(this.#selected, distance) : this.distances);
  }

  #grab(event) {
    if (!event.target.dataset.join) return;
    document.activeElement.blur(); // What was being typed belongs to the join that was selected until now.
    this.#selected = Number(event.target.dataset.join);
    this.#bars.setPointerCapture(event.pointerId);
    this.#draw();
  }

  #drag(event) {
    if (!this.#bars.hasPointerCapture(event.pointerId) || !event.movementY) return;
    const { top, height } = this.#bars.getBoundingClientRect();
    const strain = FULL_STRAIN * within(1 - (2 * (event.clientY - top)) / height);
    this.#setSelected(Number((this.nominal[this.#selected] * (1 + strain)).toFixed(3)));
  }

  #draw() {
    const first = this.#window.valueAsNumber;
    const [sequence, distances] = [this.sequence, this.distances].map((all, fewer) =>
      all.slice(first, first + SHOWN_BLOCKS - fewer),
    );
    const planes = this.#picture.draw(this.family, sequence, distances, { first });
    const label = (y, text) => svg("text", { x: 0, y }, text);
    fill(
      this.#bars,
      distances.map((_, at) => this.#bar(first + at, planes[at], planes[at + 1])),
      label(10, `+${100 * FULL_STRAIN}%`),
      label(HEIGHT - 2, `−${100 * FULL_STRAIN}%`),
    );
    const join = this.#selected;
    fill(this.#pair, `Distance ${join}, from ${this.sequence[join]} to ${this.sequence[join + 1]}`);
    this.#distance.value = this.distances[join].toFixed(3);
    fill(this.#strain, `${percent(this.#strainOf(join))} of nominal`);
  }

  #bar(join, left, right) {
    const rise = (HEIGHT / 2) * within(this.#strainOf(join) / FULL_STRAIN);
    const column = { x: left + 1, width: Math.max(right - left - 2, 1) };
    const bar = { y: HEIGHT / 2 - Math.max(rise, 0) - 1, height: Math.abs(rise) + 2 };
    return [
      svg("rect", { ...column, height: HEIGHT, class: join === this.#selected ? "lane selected" : "lane", "data-join": join }),
      svg("rect", { ...column, ...bar, class: rise < 0 ? "negative" : "positive" }),
    ];
  }

  #strainOf(join) {
    return this.distances[join] / this.nominal[join] - 1;
  }
}

export const percent = (strain) => `${strain < 0 ? "−" : "+"}${Math.abs(100 * strain).toFixed(1)}%`;
const within = (value) => Math.min(Math.max(value, -1), 1);
const isDistance = (value) => value > 0 && value <= 100;
