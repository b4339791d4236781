// The service's routes. With API keys, the browser has asked for one and sends it by itself.

export const hasEnded = (job) => !["queued", "running"].includes(job.status);
export const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));

/** A path under /v1. An object after the steps is its query, less whatever is null or empty. */
export function route(...steps) {
  const query = typeof steps.at(-1) === "object" ? steps.pop() : {};
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  return `/v1/${steps.map(encodeURIComponent).join("/")}${given.size ? `?${given}` : ""}`;
}

/** An error with the fields of the service's problem details. */
export const refusal = (problem) => Object.assign(new Error(problem.detail ?? problem.reason), problem);

async function request(method, path, options = {}) {
  // Taking the origin alone drops any key that was typed into the address, which fetch would refuse.
  const response = await fetch(location.origin + path, { method, ...options }).catch(() => {
    throw refusal({ detail: "The service does not answer.", status: 503 });
  });
  const isJson = response.headers.get("content-type")?.includes("json");
  const content = await (isJson ? response.json() : response.text());
  if (!response.ok) throw refusal({ detail: response.statusText, ...(isJson && content), status: response.status });
  return content;
}

export const get = (path, headers) => request("GET", path, { headers });
export const remove = (path) => request("DELETE", path);
export const send = (path, body) => request("POST", path, { body });
export const post = (path, body) =>
  request("POST", path, { body: body && JSON.stringify(body), headers: { "Content-Type": "application/json" } });

/** Every item of a list. */
export async function everything(...steps) {
  const query = typeof steps.at(-1) === "object" ? steps.pop() : {};
  const items = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await get(route(...steps, { ...query, limit: 1000, cursor }));
    items.push(...page.items);
    cursor = page.next;
  }
  return items;
}
