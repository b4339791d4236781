// A chain as balls and sticks, seen from the side. Dragging turns it about its axis.

import { fill, svg } from "./dom.js";

export const WIDTH = 1000;
const ELEMENTS = {
  H: [0.31, "#f4f4f5"], C: [0.76, "#5b6270"], N: [0.71, "#3b6fe0"], O: [0.66, "#e5484d"], F: [0.57, "#7ccf6a"],
  Si: [1.11, "#d9b38c"], P: [1.07, "#f08c2e"], S: [1.05, "#e6c93a"], Cl: [1.02, "#46b450"], Br: [1.2, "#a6402f"],
};
const OTHER = [1.3, "#c58ad6"];
const BOND_SLACK = 1.25;
const MOST_PIXELS_PER_ANGSTROM = 44;

export function regularSequence(family, monomers) {
  const repeats = (monomers - family.monomers_in_caps) / family.monomers_per_repeat;
  return [family.start, ...Array(repeats).fill(family.repeat).flat(), family.end];
}

export function monomersFor(family, blocks) {
  return family.monomers_in_caps + Math.ceil((blocks - 2) / family.repeat.length) * family.monomers_per_repeat;
}

export function nominalDistances(family, sequence) {
  const joins = new Map(family.nominal_distances.map(([left, right, distance]) => [`${left} ${right}`, distance]));
  return sequence.slice(1).map((right, at) => joins.get(`${sequence[at]} ${right}`));
}

/** Returns `element` and `draw(family, sequence, distances, {first, charges})`, which gives each block's x. */
export function chainPicture() {
  const element = svg("svg", { class: "chain", role: "img", "aria-label": "The chain" });
  let angle = 0.45;
  let latest;
  element.addEventListener("pointerdown", (event) => element.setPointerCapture(event.pointerId));
  element.addEventListener("pointermove", (event) => {
    if (!event.buttons) return;
    angle += event.movementY / 60;
    draw(...latest);
  });

  function draw(family, sequence, distances, { first = 0, charges } = {}) {
    latest = [...arguments];
    const planes = [0];
    for (const distance of distances) planes.push(planes.at(-1) + distance);
    const atoms = sequence.flatMap((name, block) =>
      family.blocks[name].map(([symbol, x, y, z]) => ({ symbol, block, x, y, z: z + planes[block] })),
    );
    const [low, high] = [Math.min, Math.max].map((extreme) => extreme(...atoms.map((atom) => atom.z)));
    const scale = Math.min(WIDTH / (high - low + 2), MOST_PIXELS_PER_ANGSTROM);
    const height = 2 * scale * (Math.max(...atoms.map((atom) => Math.hypot(atom.x, atom.y))) + 0.6);
    const across = (z) => WIDTH / 2 + scale * (z - (low + high) / 2);
    atoms.forEach((atom, index) => {
      [atom.radius, atom.colour] = ELEMENTS[atom.symbol] ?? OTHER;
      atom.cx = across(atom.z);
      atom.cy = height / 2 - scale * (atom.x * Math.cos(angle) + atom.y * Math.sin(angle));
      atom.depth = atom.y * Math.cos(angle) - atom.x * Math.sin(angle);
      atom.title = `${atom.symbol} in block ${first + atom.block}, ${sequence[atom.block]}`;
      if (charges) atom.title += `: ${charges[index].toFixed(3)} e`;
    });
    const parts = [...sticks(atoms, scale), ...atoms.map((atom) => [atom.depth, ball(atom, scale)])];
    element.setAttribute("viewBox", `0 0 ${WIDTH} ${height}`);
    fill(element, parts.sort(([a], [b]) => a - b).map(([, part]) => part));
    return planes.map(across);
  }
  return { element, draw };
}

function ball({ cx, cy, radius, colour, title }, scale) {
  const r = scale * (0.13 + 0.33 * radius);
  const gleam = svg("circle", { cx: cx - r / 3, cy: cy - r / 3, r: r / 3.5, class: "gleam" });
  return svg("g", {}, svg("title", {}, title), svg("circle", { cx, cy, r, fill: colour, class: "atom" }), gleam);
}

function* sticks(atoms, scale) {
  for (const [index, a] of atoms.entries()) {
    for (const b of atoms.slice(index + 1)) {
      if (b.block > a.block + 2) break;
      if (Math.hypot(a.x - b.x, a.y - b.y, a.z - b.z) > BOND_SLACK * (a.radius + b.radius)) continue;
      const ends = { x1: a.cx, y1: a.cy, x2: b.cx, y2: b.cy };
      yield [Math.min(a.depth, b.depth) - 0.01, svg("line", { ...ends, class: "bond", "stroke-width": scale / 7 })];
    }
  }
}
