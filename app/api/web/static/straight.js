// The controls for a straight chain of an axial model.

import { useState } from "preact/hooks";
import { chainOf, monomersFor, readDistances, written } from "./chain.js";
import { Editor, stands } from "./editor.js";
import { count, percent } from "./format.js";
import { useDraft, useLoaded } from "./state.js";
import { Box, Card, Field, Note, Problem, html } from "./ui.js";

const SIGMA = 0.05;

/**
 * Each family has its own draft. Its `text` is only ever replaced on request, and can then be had back.
 * `strain` stretches whatever the text holds.
 */
export function useStraight(model, families) {
  const family = families.find(({ name }) => name === model.family);
  const [drafts, changeAll] = useDraft("chains", {});
  const [typed, type] = useState({ join: 0 });
  const initial = family && { monomers: String(monomersFor(family, longestTrained(model))), text: "", strain: 0 };
  const draft = family && (drafts[family.name] ?? initial);
  const { chain, fault, known } = family ? understood(model, family, draft) : {};
  const read = () => known || readDistances(draft.text, family, chain);
  const loaded = useLoaded(chain && !known ? [family.name, draft.monomers, draft.text] : null, () => chain && read(), { delay: 0.3 });
  if (!family) return {};

  const change = (changes) => changeAll((all) => ({ [family.name]: { ...initial, ...all[family.name], ...changes } }));
  const stretched = (rows) => rows.map((row) => row.map((distance) => distance * (1 + draft.strain)));
  const rows = known || loaded.value;

  return {
    family, draft, change, chain, typed, type,
    rows: rows && stretched(rows),
    error: fault ?? loaded.error,
    replace: (rows, more) =>
      change({ text: written(rows), isOwn: true, strain: 0, undo: draft.isOwn && draft.undo ? draft.undo : draft.text, ...more }),
    /** The request's fields. */
    async fields() {
      if (fault) throw fault;
      const rows = stretched(await read());
      if (typed.error && stands(typed, rows[0])) throw typed.error;
      const geometry = rows.length > 1 ? { conformations: rows } : draft.text.trim() || draft.strain ? { distances: rows[0] } : {};
      return { monomers: chain.monomers, ...geometry };
    },
  };
}

const longestTrained = (model) => Math.max(...model.datasets.flatMap((dataset) => dataset.sequences.map((sequence) => sequence.length)));

/** The draft's chain or its fault, and its distances if they need no reading: the page wrote them itself. */
function understood(model, family, { monomers, text, isOwn }) {
  try {
    const chain = chainOf(model, family, monomers);
    const own = isOwn && text.split("\n").map((line) => line.split(" ").map(Number));
    return { chain, known: text.trim() ? own && own[0].length === chain.nominal.length && own : [chain.nominal] };
  } catch (fault) {
    return { fault };
  }
}

export function StraightControls({ straight: { draft, change, chain, replace }, children }) {
  const random = () => replace([chain.nominal.map((distance) => distance * (1 + SIGMA * normal()))]);
  return html`
    <${Box} name="monomers" draft=${draft} change=${change} inputmode="numeric" />
    <${Field} label="Stretch, ${percent(draft.strain)}">
      <input type="range" min="-0.1" max="0.1" step="0.005" value=${draft.strain} onInput=${({ target }) => change({ strain: target.valueAsNumber })} />
    <//>
    <div class="row">
      <button onClick=${() => replace([])}>Nominal</button>
      <button disabled=${!chain} onClick=${random}>Random</button>
      ${children}
    </div>`;
}

export function StraightCard({ straight: { family, draft, change, chain, rows, error, replace, typed, type } }) {
  const set = (join, distance) => replace(rows.with(0, rows[0].with(join, distance)));
  const length = rows?.[0].reduce((sum, distance) => sum + distance);
  return html`
    <${Card} title="Chain" beside=${length && html`<output>${length.toFixed(2)} Å long</output>`}>
      ${chain && rows && html`<${Editor} family=${family} chain=${chain} distances=${rows[0]} set=${set} typed=${typed} type=${type} />`}
      ${rows?.length > 1 && html`<${Note}>This is the first of ${count(rows.length, "conformation")}.<//>`}
      <${Field} label="Distances, in ångström">
        <textarea rows="2" spellcheck=${false} value=${draft.text} onInput=${({ target }) => change({ text: target.value, isOwn: false })}
          placeholder="Nominal. Or paste ${chain?.nominal.length ?? "them"}, as a row, a column or a table of conformations" />
      <//>
      ${draft.isOwn && draft.undo && html`<button onClick=${() => change({ text: draft.undo, isOwn: false, undo: "" })}>Back to what was typed</button>`}
      <${Problem} error=${error} quiet />
    <//>`;
}

/** A standard normal number, by the Box-Muller method. */
const normal = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
