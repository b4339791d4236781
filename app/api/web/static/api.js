// The service's routes. With API keys, the browser has asked for one and sends it by itself.

export const route = (...steps) => `/v1/${steps.map(encodeURIComponent).join("/")}`;
export const hasEnded = (job) => !["queued", "running"].includes(job.status);
export const pause = (seconds) => new Promise((resume) => setTimeout(resume, 1000 * seconds));

export async function request(method, path, body) {
  const options = body ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : {};
  // Taking the origin alone drops any key that was typed into the address, which fetch would refuse.
  const response = await fetch(location.origin + path, { method, ...options }).catch(() => {
    throw new Error("The service does not answer.");
  });
  const content = response.headers.get("content-type")?.includes("json") ? await response.json() : await response.text();
  if (!response.ok) throw Object.assign(new Error(content.detail ?? response.statusText), { status: response.status });
  return content;
}

export const get = (path) => request("GET", path);
export const post = (path, body) => request("POST", path, body);

export async function everything(resource) {
  const items = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await get(`${route(resource)}?limit=200${cursor}`);
    items.push(...page.items);
    cursor = page.next && `&cursor=${page.next}`;
  }
  return items;
}

/** Tell `watch` of a job until it ends or `signal` aborts, even across a restart of the service. */
export async function follow(job, watch, signal) {
  while (!signal?.aborted) {
    watch(job);
    if (hasEnded(job)) break;
    job = await get(`${route("jobs", job.id)}?wait=1`).catch((error) => {
      if (error.status < 500) throw error;
      return pause(1).then(() => job);
    });
  }
  return job;
}

/** Submit a job, and return it once it has succeeded. */
export async function run(resource, body, watch) {
  const job = await follow(await post(`${route(resource)}?wait=0.5`, body), watch);
  if (job.status !== "succeeded") throw new Error(job.error?.detail ?? `The job was ${job.status}.`);
  return job;
}
