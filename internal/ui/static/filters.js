// The filters choose which apps are shown.
import {byId} from './dom.js';

export const form = byId('filters');

// Each of these is both a field of an app and a menu of the form.
const fields = ['team', 'project', 'cluster'];

const hasHealth = health => app => app.health === health;

export const states = {
  'Needs attention': app => app.reason,
  Synced: app => app.sync === 'Synced',
  OutOfSync: app => app.sync === 'OutOfSync',
  Failed: app => app.failure,
  Paused: app => app.paused,
  Proposed: app => app.proposed,
  Healthy: hasHealth('Healthy'),
  Progressing: hasHealth('Progressing'),
  Degraded: hasHealth('Degraded'),
  Missing: hasHealth('Missing'),
  Suspended: hasHealth('Suspended'),
  Unknown: app => app.sync === 'Unknown' || app.health === 'Unknown',
};

export function applyFilters(apps) {
  const wanted = Object.fromEntries(new FormData(form));
  const search = wanted.text.trim().toLowerCase();
  return apps.filter(app => {
    const name = search.includes('/') ? `${app.namespace}/${app.name}` : app.name;
    const hasFields = fields.every(field => !wanted[field] || app[field] === wanted[field]);
    const hasState = !wanted.state || states[wanted.state](app);
    return name.includes(search) && hasFields && hasState;
  });
}

// updateMenus offers the teams, projects and clusters that the apps have.
export function updateMenus(apps) {
  for (const field of fields) {
    const values = new Set(apps.map(app => app[field]));
    setOptions(form[field], [...values].sort());
  }
}

// setOptions keeps the chosen value, even if no app has it any more.
function setOptions(select, values) {
  const chosen = select.value;
  const wanted = ['', ...new Set([...values, chosen].filter(Boolean))];
  const current = [...select.options].map(option => option.value);
  // Replacing the options would close a menu that is open.
  if (wanted.join('\n') === current.join('\n')) return;
  select.replaceChildren(...wanted.map(value => new Option(value || 'All', value)));
  select.value = chosen;
}

setOptions(form.state, Object.keys(states));
