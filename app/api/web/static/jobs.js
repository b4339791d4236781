// The Jobs view: a live list, whose filter and page are in the address.

import { route } from "./api.js";
import { JobPanel, JobTable } from "./job.js";
import { useGet } from "./state.js";
import { Card, Choice, Note, Problem, html } from "./ui.js";

const PAGE = 30;
const STATUSES = [["", "any"], ["queued"], ["running"], ["succeeded"], ["failed"], ["cancelled"]];

export const Jobs = ({ items: [id], query, catalog }) =>
  id ? html`<${JobPanel} key=${id} id=${id} catalog=${catalog} />` : html`<${List} query=${query} catalog=${catalog} />`;

function List({ query: { status = "", uses = "", pages = "" }, catalog }) {
  const cursors = pages.split(",").filter(Boolean);
  const { value, error, reload } = useGet(route("jobs", { limit: PAGE, status, uses, cursor: cursors.at(-1) }), { again: () => 1 });
  const address = (changes) => `#jobs?${new URLSearchParams({ status, uses, ...changes })}`;
  const used = [...catalog.models, ...catalog.datasets].find(({ id }) => id === uses);
  const filter = html`<${Choice} label="Status" value=${status} options=${STATUSES} choose=${(status) => (location.hash = address({ status }))} />`;
  return html`
    <${Card} title=${used ? `Jobs that use ${used.name}` : "Jobs"} beside=${filter}>
      <${Problem} error=${error} quiet />
      ${value && (value.items.length ? html`<${JobTable} jobs=${value.items} then=${reload} />` : html`<${Note}>There are no jobs.<//>`)}
      <div class="row">
        ${cursors.length > 0 && html`<a class="button" href=${address({ pages: cursors.slice(0, -1) })}>Newer</a>`}
        ${value?.next && html`<a class="button" href=${address({ pages: [...cursors, value.next] })}>Older</a>`}
      </div>
    <//>`;
}
