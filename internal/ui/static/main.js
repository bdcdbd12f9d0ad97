import {follow, getDetails} from './api.js';
import {confirmApproval} from './confirm.js';
import {button, byId, el, redraw, text} from './dom.js';
import {showPanel} from './panel.js';
import {focusRow, show} from './rows.js';
import * as views from './views.js';

const nodes = new Map(), details = new Map(), toggled = new Set(), filters = byId('filters'), tabs = document.querySelectorAll('nav button');
let sorted = [], view = 'fleet', chosen;

const states = {
  'Needs attention': app => app.reason, Synced: app => app.sync === 'Synced', OutOfSync: app => app.sync === 'OutOfSync', Paused: app => app.paused,
  ...Object.fromEntries(['Healthy', 'Progressing', 'Degraded', 'Missing', 'Suspended'].map(health => [health, app => app.health === health])),
  Unknown: app => app.sync === 'Unknown' || app.health === 'Unknown',
};
const facets = ['team', 'project', 'cluster'];
const isApp = node => node.kind === 'Application';

// detailsOf gives what is known now, and draws again when newer details arrive.
function detailsOf(node) {
  const known = details.get(node.id) ?? details.set(node.id, {value: {}}).get(node.id);
  if (known.version !== node.version && !known.busy) {
    Object.assign(known, {version: node.version, busy: true});
    getDetails(node).catch(error => ({error: error.message})).then(value => {
      Object.assign(known, {value, busy: false});
      draw();
    });
  }
  return known.value;
}

const objectsOf = node => (isApp(node) && detailsOf(node).resources || [])
  .map(r => ({kind: r.kind, namespace: r.namespace, name: r.name, sync: r.status, health: r.health?.status, reason: r.health?.message}));

function open(node) {
  chosen = node.id;
  details.delete(node.id);
  draw();
  byId('panel').focus();
}

function close() {
  const opener = `#rows [data-key="${CSS.escape(chosen)}"]`;
  chosen = undefined;
  draw();
  (document.querySelector(opener) ?? byId('list')).focus();
}

function toggle(node) {
  if (!toggled.delete(node.id)) toggled.add(node.id);
  draw();
}

function draw() {
  const wanted = Object.fromEntries(new FormData(filters)), all = sorted.filter(isApp), words = wanted.text.trim().toLowerCase();
  const named = app => words.includes('/') ? `${app.namespace}/${app.name}` : app.name;
  const apps = all.filter(app => named(app).includes(words) && facets.every(f => !wanted[f] || app[f] === wanted[f]) && (!wanted.state || states[wanted.state](app)));
  const count = state => apps.filter(states[state]).length.toLocaleString('en');
  byId('summary').textContent = `${apps.length.toLocaleString('en')} of ${all.length.toLocaleString('en')} apps · ${count('Synced')} Synced · ${count('Healthy')} Healthy`;
  showPanel(nodes.get(chosen), detailsOf, close);
  redraw(byId('holds'), sorted.filter(node => node.digest).map(node =>
    el('p', {}, text(`${node.kind} ${node.name}: deleting ${node.heldNames ?? 'a long list'} is held, because ${node.heldCause}`), button(`approve ${node.id}`, 'Approve…', () => confirmApproval(node)))));
  show(views[view]({apps, nodes, sorted, filtered: apps.length < all.length, open, toggled, toggle, objectsOf}));
}

function offer(select, values) {
  const {value} = select, options = ['', ...new Set([...values, value].filter(Boolean))];
  if (options.join('\n') === [...select.options].map(option => option.value).join('\n')) return;
  select.replaceChildren(...options.map(option => new Option(option || 'All', option)));
  select.value = value;
}

const connection = (textContent, className = '') => Object.assign(byId('connection'), {textContent, className});

function changed() {
  sorted = [...nodes.values()].sort((a, b) => (a.name > b.name) - (a.name < b.name));
  facets.forEach(facet => offer(filters[facet], [...new Set(sorted.filter(isApp).map(app => app[facet]))].sort()));
  connection('Live');
  draw();
}

function restart() {
  byId('list').scrollTop = 0;
  draw();
}

tabs.forEach(tab => tab.onclick = () => {
  view = tab.dataset.view;
  tabs.forEach(other => other.ariaPressed = other === tab);
  restart();
});
filters.oninput = restart;
filters.onsubmit = event => event.preventDefault();
filters.text.onkeydown = event => {
  if (event.key !== 'ArrowDown' && event.key !== 'Enter') return;
  event.preventDefault();
  focusRow(0);
};
addEventListener('keydown', event => {
  if (byId('confirm').open || event.target.matches('input')) return;
  if (event.key === 'Escape' && chosen) close();
  if (event.key !== '/') return;
  event.preventDefault();
  filters.text.focus();
});

const {style} = document.documentElement;
style.colorScheme = localStorage.theme ?? '';
byId('theme').onclick = () => {
  const dark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.theme = style.colorScheme = dark ? 'light' : 'dark';
};

offer(filters.state, Object.keys(states));
follow(nodes, changed, error => connection(`Not connected: ${error.message}`, 'bad'));
