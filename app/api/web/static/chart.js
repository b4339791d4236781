// Small charts.

import { number, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [460, 160, 58, 10, 36];

/** Bars of `ys` against evenly spaced `xs`, or with `line` a curve through any. `name(index)` labels a point. */
export function chart(xs, ys, { xLabel, line = false, name = (index) => number(xs[index]) }) {
  const [low, high] = [Math.min(0, ...ys), Math.max(1e-12, ...ys)];
  const [least, most] = [Math.min(...xs), Math.max(...xs)];
  const pitch = (WIDTH - LEFT) / xs.length;
  const x = (value) => LEFT + pitch / 2 + ((WIDTH - LEFT - pitch) * (value - least)) / (most - least || 1);
  const y = (value) => TOP + ((HEIGHT - TOP - BOTTOM) * (high - value)) / (high - low);

  const marks = ys.map((value, index) => {
    const title = svg("title", {}, `${name(index)}: ${number(value)}`);
    if (line) return svg("circle", { cx: x(xs[index]), cy: y(value), r: 3, class: "positive" }, title);
    const box = { x: x(xs[index]) - 0.4 * pitch, width: 0.8 * pitch, y: y(Math.max(value, 0)), height: Math.abs(y(value) - y(0)) };
    return svg("rect", { ...box, class: value < 0 ? "negative" : "positive" }, title);
  });
  const levels = [0, low, high].filter((value, index) => !index || Math.abs(y(value) - y(0)) > 12);
  const every = Math.ceil(xs.length / 9);
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img" },
    levels.map((value) => [
      svg("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value), class: "rule" }),
      svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, number(value, 2)),
    ]),
    line && svg("polyline", { points: xs.map((value, index) => [x(value), y(ys[index])]).join(" ") }),
    marks,
    xs.filter((_, index) => index % every === 0).map((value) => centred(x(value), HEIGHT - 20, number(value))),
    centred((LEFT + WIDTH) / 2, HEIGHT - 3, xLabel),
  );
}

const centred = (x, y, text) => svg("text", { x, y, "text-anchor": "middle" }, text);
