// The sizes of a 1-RDM's elements on a log scale, with the boundaries of the blocks.

import { useEffect, useRef, useState } from "preact/hooks";
import { Note, html } from "./ui.js";

const [LOWEST, HIGHEST] = [-7, 0];
const COLOURS = [[8, 6, 30], [59, 15, 112], [140, 41, 129], [222, 73, 104], [254, 159, 109], [252, 253, 191]];
const [SIDE, MOST_BOUNDARIES, SHADES] = [1200, 100, 128];
const DECADES = Array.from({ length: HIGHEST - LOWEST + 1 }, (_, below) => HIGHEST - below);

/** `map` is the answer of GET /v1/jobs/{id}/heat_map. */
export function HeatMap({ map }) {
  const { log10, block_starts: starts, orbitals_per_pixel: step, first, sequence, family } = map;
  const [canvas, ramp] = [useRef(), useRef()];
  const [pointed, setPointed] = useState(null);

  useEffect(() => {
    const context = Object.assign(canvas.current.getContext("2d"), { imageSmoothingEnabled: false, fillStyle: "#ffffff30" });
    context.drawImage(painted(log10, document.createElement("canvas")), 0, 0, SIDE, SIDE);
    for (const start of starts.length > MOST_BOUNDARIES ? [] : starts.slice(1, -1)) {
      const at = (SIDE * start) / (step * log10.length);
      context.fillRect(at - 1, 0, 2, SIDE);
      context.fillRect(0, at - 1, SIDE, 2);
    }
    painted(Array.from({ length: SHADES }, (_, row) => [HIGHEST - (row / (SHADES - 1)) * (HIGHEST - LOWEST)]), ramp.current);
    setPointed(null);
  }, [map]);

  function point({ offsetX, offsetY }) {
    const pixel = (offset) => Math.min(Math.max(Math.floor((log10.length * offset) / canvas.current.clientWidth), 0), log10.length - 1);
    const name = (offset) => {
      const block = starts.findLastIndex((start) => start <= pixel(offset) * step);
      return `${sequence[block]} ${first + block}`;
    };
    const value = log10[pixel(offsetY)][pixel(offsetX)];
    const magnitude = value > -9 ? `${step > 1 ? "up to" : "≈"} ${(10 ** value).toExponential(1)}` : "< 1e-9";
    setPointed(`${name(offsetY)} with ${name(offsetX)}: |D| ${magnitude}`);
  }
  return html`
    <div class="heat">
      <canvas ref=${canvas} width=${SIDE} height=${SIDE} role="img" aria-label="Heat map of the 1-RDM" onPointerMove=${point} />
      <div class="ramp"><canvas ref=${ramp} /></div>
      <div class="ticks">${DECADES.map((power) => html`<span>10<sup>${power}</sup></span>`)}</div>
    </div>
    <${Note}>${pointed ?? `${family ? "Blocks" : "Atoms"} ${first} to ${first + sequence.length - 1}. Point at an element to read it.`}<//>`;
}

function painted(rows, canvas) {
  const image = new ImageData(rows[0].length, rows.length);
  rows.flat().forEach((value, pixel) => image.data.set(colour(value), 4 * pixel));
  Object.assign(canvas, { width: image.width, height: image.height }).getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function colour(value) {
  const at = Math.min(Math.max((value - LOWEST) / (HIGHEST - LOWEST), 0), 0.9999) * (COLOURS.length - 1);
  const [below, above] = COLOURS.slice(Math.floor(at));
  return [...below.map((channel, index) => channel + (at % 1) * (above[index] - channel)), 255];
}
