// Building the page. Strings only ever become text nodes, so no name or message can turn into markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replace an element's children. Those that are null or false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const card = (title, ...children) => html("section", { class: "card" }, html("h2", {}, title), children);
export const note = (...children) => html("p", { class: "note" }, children);
export const problem = (error) => html("p", { class: "problem", role: "alert" }, error.message);
export const link = (href, text) => html("a", { href }, text);
export const download = (href, text) => html("a", { href, class: "button" }, text);
export const field = (label, ...children) => html("label", { class: "field" }, html("span", {}, label), children);

/** A button that is disabled while its action runs, and shows in `errors` what went wrong. */
export function button(text, action, errors, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, text);
  element.addEventListener("click", async () => {
    element.disabled = true;
    fill(errors);
    try {
      await action();
    } catch (error) {
      fill(errors, problem(error));
    }
    element.disabled = false;
  });
  return element;
}

/** `columns` maps each heading to a function that gives a row's cell. Columns with nothing in them are dropped. */
export function table(rows, columns) {
  const filled = Object.entries(columns)
    .map(([heading, read]) => [heading, rows.map(read)])
    .filter(([, values]) => values.some((value) => value != null));
  const align = filled.map(([, values]) => ({ class: values.some((value) => typeof value === "number") && "number" }));
  const head = html("tr", {}, filled.map(([heading], at) => html("th", align[at], heading)));
  const body = rows.map((_, row) =>
    html("tr", {}, filled.map(([, values], at) => html("td", align[at], shown(values[row])))),
  );
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, head), html("tbody", {}, body)));
}

export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value != null);
  return html("dl", {}, given.map(([name, value]) => [html("dt", {}, name), html("dd", {}, shown(value))]));
}

export function shown(value) {
  if (value == null) return "–";
  if (value instanceof Node) return value;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return number(value);
  if (typeof value === "string") return value;
  const text = JSON.stringify(value);
  return text.length > 200 ? `${text.slice(0, 200)} …` : text;
}

export function number(value, digits = 4) {
  if (Number.isInteger(value)) return value.toLocaleString("en");
  return Math.abs(value) < 1e-3 ? value.toExponential(1) : String(Number(value.toPrecision(digits)));
}

export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
export const levelName = (level) => `${level.method}/${level.basis}`.toUpperCase();
export const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);
