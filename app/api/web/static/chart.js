// Small charts.

import { number } from "./format.js";
import { html } from "./ui.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [460, 170, 58, 10, 36];
const MOST_DOTS = 120;

/**
 * Bars of one of `series` against evenly spaced `xs`, or with `line` a curve for each. `series` maps names to values, of
 * which any may be null. `name(index)` labels a point, and `marks` are upright lines by name.
 */
export function Chart({ xs, series, xLabel, line, fromZero = true, marks = {}, name = (index) => number(xs[index]) }) {
  const [low, high] = extremes([fromZero ? 0 : null, ...Object.values(series).flat()]);
  const [least, most] = extremes(xs);
  const pitch = (WIDTH - LEFT) / xs.length;
  const x = (value) => LEFT + pitch / 2 + ((WIDTH - LEFT - pitch) * (value - least)) / (most - least || 1);
  const y = (value) => TOP + ((HEIGHT - TOP - BOTTOM) * (high - value)) / (high - low || 1);
  const title = (value, index) => html`<title>${name(index)}: ${number(value)}</title>`;

  const bars = (ys) => ys.map((value, index) => html`
    <rect x=${x(xs[index]) - 0.4 * pitch} width=${0.8 * pitch} y=${y(Math.max(value, 0))} height=${Math.abs(y(value) - y(0))}
      class=${value < 0 ? "negative" : "positive"}>${title(value, index)}</rect>`);
  const curve = (ys, order) => html`
    <g class="curve series${order}">
      <polyline points=${ys.flatMap((value, index) => (value == null ? [] : [x(xs[index]), y(value)])).join(" ")} />
      ${xs.length <= MOST_DOTS && ys.map((value, index) => value != null && html`
        <circle cx=${x(xs[index])} cy=${y(value)} r="2.5">${title(value, index)}</circle>`)}
    </g>`;

  const levels = [fromZero ? 0 : low, low, high].filter((value, index, [first]) => !index || Math.abs(y(value) - y(first)) > 12);
  const ticks = xs.filter((_, index) => index % Math.ceil(xs.length / 8) === 0);
  const names = Object.keys(series);
  return html`
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${names.join(", ")} by ${xLabel}">
      ${levels.map((value) => html`
        <line class="rule" x1=${LEFT} x2=${WIDTH} y1=${y(value)} y2=${y(value)} />
        <text x=${LEFT - 6} y=${y(value) + 4} text-anchor="end">${number(value, 3)}</text>`)}
      ${Object.entries(marks).map(([text, value]) => html`
        <line class="mark" x1=${x(value)} x2=${x(value)} y1=${TOP} y2=${HEIGHT - BOTTOM} />
        <text x=${x(value) + 3} y=${TOP + 12}>${text}</text>`)}
      ${Object.values(series).map(line ? curve : bars)}
      ${ticks.map((value) => html`<text x=${x(value)} y=${HEIGHT - 20} text-anchor="middle">${number(value, 3)}</text>`)}
      <text x=${(LEFT + WIDTH) / 2} y=${HEIGHT - 3} text-anchor="middle">${xLabel}</text>
    </svg>
    ${names.length > 1 && html`<div class="row">${names.map((text, order) => html`<b class="series${order}">— ${text}</b>`)}</div>`}`;
}

const extremes = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value ?? low), Math.max(high, value ?? high)], [Infinity, -Infinity]);
