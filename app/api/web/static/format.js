// Numbers and names as people write them.

import { refusal } from "./api.js";

export const KCAL_MOL = 627.509474;

export function number(value, digits = 4) {
  if (Number.isInteger(value)) return value.toLocaleString("en");
  return Math.abs(value) < 1e-3 ? value.toExponential(1) : String(Number(value.toPrecision(digits)));
}

/** What was typed into a box, or nothing if it is empty. A decimal comma serves unless it may count thousands. */
export function typedNumber(text, field) {
  if (!text.trim()) return undefined;
  const value = Number(text.replace(/,(?!\d{3}\s*$)/, "."));
  if (!Number.isFinite(value)) throw refusal({ field, reason: `“${text}” is not a number; write it as 1.35 or 1000` });
  return value;
}

export const count = (many, noun) => `${number(many)} ${noun}${many === 1 ? "" : "s"}`;
export const percent = (strain) => `${strain < 0 ? "−" : "+"}${Math.abs(100 * strain).toFixed(1)}%`;
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function size(bytes) {
  const [scale, unit] = bytes < 1e6 ? [1e3, "kB"] : bytes < 1e9 ? [1e6, "MB"] : [1e9, "GB"];
  return `${number(Math.max(bytes / scale, 1), 2)} ${unit}`;
}

export function duration(seconds) {
  const [scale, unit] = seconds < 100 ? [1, "s"] : seconds < 6000 ? [60, "min"] : [3600, "h"];
  return `${number(seconds / scale, 2)} ${unit}`;
}

/** With whatever sets it apart from the usual level of that name. */
export function levelName({ method, basis, cartesian, frozen_core, grid_level, ecp }) {
  const traits = [cartesian && "Cartesian", frozen_core && "frozen core", grid_level !== 3 && `grid ${grid_level}`, ecp];
  return [`${method}/${basis}`.toUpperCase(), ...traits.filter(Boolean)].join(", ");
}
