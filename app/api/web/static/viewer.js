// Atoms in three dimensions, through 3Dmol.js.

import { useEffect, useRef, useState } from "preact/hooks";
import { number } from "./format.js";
import { Note, html } from "./ui.js";

const MOST_WITH_STICKS = 3000;
const [BLUE, GREY, RED, MARK] = [[44, 92, 220], [236, 236, 240], [222, 56, 44], 0xff00cc];
const TURNS = { ArrowLeft: [-15, "vy"], ArrowRight: [15, "vy"], ArrowUp: [-15, "vx"], ArrowDown: [15, "vx"] };
const LYING_DOWN = [[0, 0, 0, 1], [0, 0, Math.SQRT1_2, Math.SQRT1_2], [0, Math.SQRT1_2, 0, Math.SQRT1_2]];
const ZOOMS = { "+": 1.25, "-": 0.8 };

/**
 * `atoms` has `elements`, `positions` and `bonds`, or else a file's `text` and `format`.
 * `scale` has a `name` and `values` by atom to colour them by. `marked` atoms stand out, and the view closes in on them.
 */
export function Molecule({ atoms, scale, marked = [], frame = 0 }) {
  const [element, viewer, drawn] = [useRef(), useRef(), useRef()];
  const [picked, setPicked] = useState(null);
  const [fault, setFault] = useState(null);
  const range = scale && extent(scale.values);

  useEffect(() => () => viewer.current?.clear(), []);
  useEffect(() => {
    try {
      viewer.current ??= $3Dmol.createViewer(element.current, { backgroundColor: "#1a1830", antialias: true });
      const model = modelOf(viewer.current, atoms, frame);
      const count = model.selectedAtoms({}).length;
      const colours = scale ? { colorfunc: ({ index }) => colour(scale.values[index], range) } : { colorscheme: "Jmol" };
      const bonds = count > MOST_WITH_STICKS ? { line: colours } : { stick: { radius: 0.13, ...colours } };
      model.setStyle({}, { sphere: { scale: 0.28, ...colours }, ...bonds });
      model.setStyle({ index: marked }, { sphere: { radius: 0.5, color: MARK }, ...bonds });
      model.setClickable({}, true, ({ index }) => setPicked(index));
      // Another frame or colouring of the same atoms keeps the user's view.
      if (drawn.current !== (drawn.current = `${count} ${marked}`)) {
        if (marked.length) viewer.current.zoomTo({ index: marked });
        else fit(viewer.current, model, element.current);
      }
      viewer.current.render();
      element.current.dataset.atoms = count;
    } catch (error) {
      setFault(error);
    }
  }, [atoms, scale?.values, String(marked), frame]);

  function steer(event) {
    if (event.key in TURNS) viewer.current.rotate(...TURNS[event.key]);
    else if (event.key in ZOOMS) viewer.current.zoom(ZOOMS[event.key]);
    else return;
    event.preventDefault();
  }
  const reading = picked != null && `Atom ${picked}, ${atoms.elements?.[picked] ?? ""}${scale ? `: ${number(scale.values[picked])}` : ""}.`;
  return html`
    <div class="viewer" ref=${element} hidden=${!!fault} tabindex="0" role="img" aria-label="The molecule" onKeyDown=${steer}></div>
    ${scale && html`
      <div class="row legend"><b>${scale.name}</b><span class="row">${number(range[0], 2)} <i class=${range[0] < 0 ? "signed" : ""}></i> ${number(range[1], 2)}</span></div>`}
    <${Note}>
      ${fault ? `It cannot be drawn here, perhaps for want of WebGL: ${fault.message ?? fault}` : reading || "Drag or use the arrow keys to turn it, and click an atom to read it."}
      ${marked.length > 0 && ` At fault, in pink: ${marked.join(", ")}.`}
    <//>`;
}

function modelOf(viewer, { elements, positions, bonds, text, format }, frame) {
  viewer.removeAllModels();
  if (text) {
    const model = viewer.addModelsAsFrames(text, format, { keepH: true });
    model.setFrame(frame);
    return model;
  }
  const atoms = positions.map(([x, y, z], index) => ({ elem: elements[index], x, y, z, index, serial: index, bonds: [], bondOrder: [] }));
  for (const [a, b] of bonds.flatMap((bond) => [bond, bond.toReversed()])) {
    atoms[a].bonds.push(b);
    atoms[a].bondOrder.push(1);
  }
  const model = viewer.addModel();
  model.addAtoms(atoms);
  return model;
}

/** With its longest side across the view. 3Dmol would fit a sphere around it. */
function fit(viewer, model, { clientWidth, clientHeight }) {
  const [least, most] = $3Dmol.getExtent(model.selectedAtoms({}));
  const sides = most.map((end, axis) => end - least[axis] + 2);
  const [, middle, longest] = sides.toSorted((a, b) => a - b);
  viewer.setView([0, 0, 0, 0, ...LYING_DOWN[sides.indexOf(longest)]]);
  viewer.zoomTo().zoom(Math.max(0.8 * Math.min(clientWidth / clientHeight, longest / middle), 1));
}

/** Values of both signs are centred on zero. */
function extent(values) {
  const [least, most] = values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, 0]);
  const largest = Math.max(most, -least);
  return least < 0 ? [-largest, largest] : [least, most];
}

function colour(value, [low, high]) {
  const share = low < 0 ? value / high : (value - low) / (high - low || 1);
  const end = share < 0 ? BLUE : RED;
  return GREY.reduce((code, grey, at) => 256 * code + Math.round(grey + Math.abs(share) * (end[at] - grey)), 0);
}
