// The sizes of a 1-RDM's elements on a log scale, with the boundaries of the blocks.

import { fill, html, note } from "./dom.js";

const [LOWEST, HIGHEST] = [-7, 0];
const COLOURS = [[8, 6, 30], [59, 15, 112], [140, 41, 129], [222, 73, 104], [254, 159, 109], [252, 253, 191]];
const SIDE = 1200;

/** `map` is the answer of GET /v1/jobs/{id}/heat_map. */
export function heatMap(map) {
  const { log10, block_starts: starts, orbitals_per_pixel: step, first, sequence } = map;
  const canvas = html("canvas", { width: SIDE, height: SIDE, role: "img", "aria-label": "Heat map of the 1-RDM" });
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingEnabled: false, fillStyle: "#ffffff30" });
  context.drawImage(painted(log10), 0, 0, SIDE, SIDE);
  for (const start of starts.slice(1, -1)) {
    const at = (SIDE * start) / (step * log10.length);
    context.fillRect(at - 1, 0, 2, SIDE);
    context.fillRect(0, at - 1, SIDE, 2);
  }

  const reading = note(`Blocks ${first} to ${first + sequence.length - 1}. Point at an element to read it.`);
  canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const pixel = (offset) => Math.min(Math.max(Math.floor((log10.length * offset) / canvas.clientWidth), 0), log10.length - 1);
    const name = (offset) => {
      const block = starts.findLastIndex((start) => start <= pixel(offset) * step);
      return `${sequence[block]} ${first + block}`;
    };
    const value = log10[pixel(offsetY)][pixel(offsetX)];
    const magnitude = value > -9 ? `${step > 1 ? "up to" : "≈"} ${(10 ** value).toExponential(1)}` : "< 1e-9";
    fill(reading, `${name(offsetY)} with ${name(offsetX)}: |D| ${magnitude}`);
  });

  const decades = Array.from({ length: HIGHEST - LOWEST + 1 }, (_, below) => HIGHEST - below);
  const ramp = painted(Array.from({ length: 128 }, (_, row) => [HIGHEST - (row / 127) * (HIGHEST - LOWEST)]));
  const ticks = html("div", { class: "ticks" }, decades.map((power) => html("span", {}, "10", html("sup", {}, String(power)))));
  return [html("div", { class: "heat" }, canvas, html("div", { class: "ramp" }, ramp), ticks), reading];
}

function painted(rows) {
  const image = new ImageData(rows[0].length, rows.length);
  rows.flat().forEach((value, pixel) => image.data.set(colour(value), 4 * pixel));
  const canvas = html("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function colour(value) {
  const at = Math.min(Math.max((value - LOWEST) / (HIGHEST - LOWEST), 0), 0.9999) * (COLOURS.length - 1);
  const [below, above] = COLOURS.slice(Math.floor(at));
  return [...below.map((channel, index) => channel + (at % 1) * (above[index] - channel)), 255];
}
