// What the page remembers, and what it keeps asking the service.

import { useEffect, useState } from "preact/hooks";
import { everything, get, hasEnded, pause, route } from "./api.js";

const RETRY_SECONDS = 2;

/** Typed work, which outlasts a reload and Back. `change` merges an object, or what a function gives, into it. */
export function useDraft(key, initial) {
  const stored = () => ({ ...initial, ...JSON.parse(sessionStorage.getItem(key)) });
  const [draft, setDraft] = useState(stored);
  function change(changes) {
    const before = stored();
    const after = { ...before, ...(typeof changes === "function" ? changes(before) : changes) };
    sessionStorage.setItem(key, JSON.stringify(after));
    setDraft(after);
  }
  return [draft, change];
}

/** The steps and the query of the address after its #. */
export function useAddress() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  const [path, query] = hash.slice(1).split("?");
  return { steps: path.split("/"), query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * What `load(previous)` gives for this `key`, and never a late answer for another. An outage is outlasted.
 *
 * `again(value)` gives the seconds until it is loaded again, if it is to be. `last` is the latest value of any key.
 */
export function useLoaded(key, load, { again = () => null, delay = 0 } = {}) {
  const name = JSON.stringify(key);
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    let wanted = true;
    (async () => {
      for (let value, seconds = delay; seconds != null; ) {
        await pause(seconds);
        if (!wanted) return;
        let error;
        try {
          value = await load(value);
          seconds = again(value);
        } catch (fault) {
          [error, seconds] = [fault, [429, 502, 503, 504].includes(fault.status) ? RETRY_SECONDS : null];
        }
        if (wanted) setState(({ last }) => ({ name, value, error, last: value ?? last }));
      }
    })();
    return () => (wanted = false);
  }, [name, round]);
  return { ...(state.name === name ? state : { last: state.last }), reload: () => setRound((count) => count + 1) };
}

export const useGet = (path, options) => useLoaded(path, () => path && get(path), options);

/** One that has failed is still watched, since anyone may retry it. */
export const useJob = (id) =>
  useLoaded(id, (job) => id && get(route("jobs", id, { wait: job ? 1 : 0.3 })), {
    again: (job) => (!job || job.status === "succeeded" ? null : hasEnded(job) ? RETRY_SECONDS : 0),
  });

/** The registry's `models`, `datasets` and `families`, as they stand whenever `key` changes. */
export function useCatalog(key) {
  const names = ["models", "datasets", "families"];
  const list = async (name) => [name, await everything(name)];
  return useLoaded(key, async () => Object.fromEntries(await Promise.all(names.map(list))), { again: () => 10 });
}
