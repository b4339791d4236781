// Editing a chain's distances: by the bar under each join, or as text.

import { useRef, useState } from "preact/hooks";
import { refusal } from "./api.js";
import { percent, typedNumber } from "./format.js";
import { Note, Problem, Slider, html } from "./ui.js";

const [WIDTH, HEIGHT, SHOWN_BLOCKS, FULL_STRAIN, MOST_PIXELS_PER_ANGSTROM, BOND_SLACK] = [1000, 110, 48, 0.2, 44, 1.25];
const ELEMENTS = {
  H: [0.31, "#f4f4f5"], C: [0.76, "#5b6270"], N: [0.71, "#3b6fe0"], O: [0.66, "#e5484d"], F: [0.57, "#7ccf6a"],
  Si: [1.11, "#d9b38c"], P: [1.07, "#f08c2e"], S: [1.05, "#e6c93a"], Cl: [1.02, "#46b450"], Br: [1.2, "#a6402f"],
};
const OTHER = [1.3, "#c58ad6"];
const [COS, SIN] = [Math.cos(0.45), Math.sin(0.45)];

/**
 * `set(join, distance)` is told of each edit. `typed` holds the selected `join`, and any `text` in its box,
 * with the `distance` that it stood at then and the `error` that the text has.
 */
export function Editor({ family, chain: { sequence, nominal }, distances, set, typed, type }) {
  const [scrolled, scroll] = useState(0);
  const dragging = useRef(false);
  const join = Math.min(typed.join, nominal.length - 1);
  const last = Math.max(sequence.length - SHOWN_BLOCKS, 0);
  const first = Math.min(scrolled, last);
  const picture = sideView(family, sequence.slice(first, first + SHOWN_BLOCKS), distances.slice(first, first + SHOWN_BLOCKS - 1));
  const strainOf = (at) => distances[at] / nominal[at] - 1;

  function select(at) {
    type({ join: at });
    scroll(Math.min(Math.max(first, at - SHOWN_BLOCKS + 2), at));
  }
  function grab(event, at) {
    select(at);
    // A finger on the bars is more likely scrolling than stretching.
    dragging.current = event.pointerType !== "touch";
    if (dragging.current) event.currentTarget.ownerSVGElement.setPointerCapture(event.pointerId);
  }
  function drag({ buttons, movementY, clientY, currentTarget }) {
    if (!(dragging.current &&= buttons > 0) || !movementY) return;
    const { top, height } = currentTarget.getBoundingClientRect();
    set(join, Number((nominal[join] * (1 + FULL_STRAIN * within(1 - (2 * (clientY - top)) / height))).toFixed(3)));
  }
  function steer(event) {
    const [along, longer] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 0.01], ArrowDown: [0, -0.01] }[event.key] ?? [];
    if (along === undefined) return;
    event.preventDefault();
    select(Math.min(Math.max(join + along, 0), nominal.length - 1));
    if (longer) set(join, distances[join] + longer);
  }
  function enter({ target: { value: text } }) {
    try {
      const field = `distances[${join}]`;
      const distance = typedNumber(text.replace(",", "."), field);
      if (!(distance > 0)) throw refusal({ field, reason: `“${text}” is no length; give one above zero` });
      set(join, distance);
      type({ join, text, distance });
    } catch (error) {
      type({ join, text, error, distance: distances[join] });
    }
  }

  const bar = (left, offset) => {
    const at = first + offset;
    const rise = (HEIGHT / 2) * within(strainOf(at) / FULL_STRAIN);
    const column = { x: left + 1, width: Math.max(picture.planes[offset + 1] - left - 2, 1) };
    return html`
      <rect ...${column} height=${HEIGHT} class=${at === join ? "lane selected" : "lane"} data-join=${at} onPointerDown=${(event) => grab(event, at)} />
      <rect ...${column} y=${HEIGHT / 2 - Math.max(rise, 0) - 1} height=${Math.abs(rise) + 2} class=${rise < 0 ? "negative" : "positive"} />`;
  };
  const pair = `Distance ${join}, from ${sequence[join]} to ${sequence[join + 1]}`;
  const isTyped = stands(typed, distances);
  return html`
    ${picture.drawing}
    <svg class="strains" viewBox="0 0 ${WIDTH} ${HEIGHT}" tabindex="0" role="slider" aria-label="Strain of each join"
      aria-valuenow=${distances[join]} aria-valuetext="${pair}: ${distances[join].toFixed(3)} Å" onPointerMove=${drag} onKeyDown=${steer}>
      ${picture.planes.slice(0, -1).map(bar)}
      <text y="10">+${100 * FULL_STRAIN}%</text><text y=${HEIGHT - 2}>−${100 * FULL_STRAIN}%</text>
    </svg>
    ${last > 0 && html`<${Slider} label="Scroll along the chain" value=${first} last=${last} set=${scroll} />`}
    <div class="row">
      ${pair}
      <input aria-label="Selected distance" inputmode="decimal" value=${isTyped ? typed.text : distances[join].toFixed(3)} onInput=${enter} />
      Å <output>${percent(strainOf(join))} of nominal</output>
    </div>
    <${Problem} error=${isTyped && typed.error} quiet />
    <${Note}>Drag a bar to stretch that join, or use the arrow keys.<//>`;
}

/** Whether the box still shows what was typed, which it does until the distance changes in another way. */
export const stands = (typed, distances) => Math.abs(typed.distance - distances[typed.join]) < 1e-5;

/** Balls and sticks seen from the side, and the x of each block's plane. */
function sideView(family, sequence, distances) {
  const planes = [0];
  for (const distance of distances) planes.push(planes.at(-1) + distance);
  const atoms = sequence.flatMap((name, block) =>
    family.blocks[name].map(([symbol, x, y, z]) => {
      const [radius, colour] = ELEMENTS[symbol] ?? OTHER;
      return { block, radius, colour, z: z + planes[block], up: x * COS + y * SIN, depth: y * COS - x * SIN };
    }),
  );
  const [low, high] = [Math.min, Math.max].map((extreme) => extreme(...atoms.map((atom) => atom.z)));
  const scale = Math.min(WIDTH / (high - low + 2), MOST_PIXELS_PER_ANGSTROM);
  const height = 2 * scale * (Math.max(...atoms.map((atom) => Math.abs(atom.up))) + 0.6);
  const [x, y] = [(z) => WIDTH / 2 + scale * (z - (low + high) / 2), (up) => height / 2 - scale * up];

  const isBond = (a, b) => b.block <= a.block + 2 && Math.hypot(a.up - b.up, a.depth - b.depth, a.z - b.z) < BOND_SLACK * (a.radius + b.radius);
  const sticks = atoms.flatMap((a, index) => atoms.slice(index + 1).filter((b) => isBond(a, b)).map((b) => [
    Math.min(a.depth, b.depth) - 0.01,
    html`<line class="bond" x1=${x(a.z)} y1=${y(a.up)} x2=${x(b.z)} y2=${y(b.up)} stroke-width=${scale / 7} />`,
  ]));
  const balls = atoms.map(({ z, up, depth, radius, colour }) => [
    depth,
    html`<circle class="atom" cx=${x(z)} cy=${y(up)} r=${scale * (0.13 + 0.33 * radius)} fill=${colour} />`,
  ]);
  const parts = [...sticks, ...balls].sort(([a], [b]) => a - b).map(([, part]) => part);
  return { planes: planes.map(x), drawing: html`<svg class="chain" role="img" aria-label="The chain" viewBox="0 0 ${WIDTH} ${height}">${parts}</svg>` };
}

const within = (value) => Math.min(Math.max(value, -1), 1);
