// This module holds the page's state, and draws the page again whenever that changes.
import {follow, getDetails} from './api.js';
import {confirmApproval} from './confirm.js';
import {button, byId, el, findButton, redraw, text} from './dom.js';
import {applyFilters, form as filters, states, updateMenus} from './filters.js';
import {showPanel} from './panel.js';
import {focusRow, showRows} from './rows.js';
import * as views from './views.js';

// nodes has every Application, set and source by ID, and sorted has them by name.
const nodes = new Map();
let sorted = [];
// details has what was fetched about each app, by ID.
const details = new Map();
// toggled has the IDs of the nodes that the user has opened or closed in the hierarchy.
const toggled = new Set();
let viewName = 'fleet';
// selectedId is that of the node in the panel.
let selectedId;

const isApp = node => node.kind === 'Application';

// detailsOf gives what is known now, and draws again when newer details arrive.
function detailsOf(node) {
  if (!details.has(node.id)) details.set(node.id, {value: {}});
  const known = details.get(node.id);
  if (known.version !== node.version && !known.loading) loadDetails(node, known);
  return known.value;
}

async function loadDetails(node, known) {
  known.version = node.version;
  known.loading = true;
  try {
    known.value = await getDetails(node);
  } catch (error) {
    known.value = {error: error.message};
  }
  known.loading = false;
  draw();
}

// objectsOf gives an app's objects in the shape of nodes, but with no ID.
function objectsOf(node) {
  if (!isApp(node)) return [];
  const resources = detailsOf(node).resources ?? [];
  return resources.map(object => ({
    kind: object.kind,
    namespace: object.namespace,
    name: object.name,
    sync: object.status,
    health: object.health?.status,
    reason: object.health?.message,
  }));
}

function openPanel(node) {
  selectedId = node.id;
  details.delete(node.id);
  draw();
  byId('panel').focus();
}

function closePanel() {
  const closedId = selectedId;
  selectedId = undefined;
  draw();
  const opener = findButton(byId('rows'), closedId) ?? byId('list');
  opener.focus();
}

function toggle(node) {
  if (toggled.has(node.id)) {
    toggled.delete(node.id);
  } else {
    toggled.add(node.id);
  }
  draw();
}

function draw() {
  const allApps = sorted.filter(isApp);
  const apps = applyFilters(allApps);
  drawSummary(apps, allApps);
  showPanel(nodes.get(selectedId), detailsOf, closePanel);
  redraw(byId('holds'), sorted.filter(node => node.digest).map(holdBanner));

  const filtered = apps.length < allApps.length;
  showRows(views[viewName]({apps, nodes, sorted, filtered, openPanel, toggled, toggle, objectsOf}));
}

function drawSummary(apps, allApps) {
  const count = list => list.length.toLocaleString('en');
  const synced = apps.filter(states.Synced);
  const healthy = apps.filter(states.Healthy);
  byId('summary').textContent = `${count(apps)} of ${count(allApps)} apps · ${count(synced)} Synced · ${count(healthy)} Healthy`;
}

function holdBanner(node) {
  const names = node.heldNames ?? 'a long list';
  return el('p', {},
    text(`${node.kind} ${node.name}: deleting ${names} is held, because ${node.heldCause}`),
    button(`approve ${node.id}`, 'Approve…', () => confirmApproval(node)));
}

function drawFromTop() {
  byId('list').scrollTop = 0;
  draw();
}

function showConnection(message, className = '') {
  byId('connection').textContent = message;
  byId('connection').className = className;
}

// byName compares code units, which is much faster than localeCompare for thousands of apps.
function byName(a, b) {
  if (a.name === b.name) return 0;
  return a.name < b.name ? -1 : 1;
}

function onNodesChanged() {
  sorted = [...nodes.values()].sort(byName);
  updateMenus(sorted.filter(isApp));
  showConnection('Live');
  draw();
}

function setUpTabs() {
  const tabs = document.querySelectorAll('nav button');
  for (const tab of tabs) {
    tab.onclick = () => {
      viewName = tab.dataset.view;
      for (const other of tabs) {
        other.ariaPressed = other === tab;
      }
      drawFromTop();
    };
  }
}

function setUpFilters() {
  filters.oninput = drawFromTop;
  filters.onsubmit = event => event.preventDefault();
  filters.text.onkeydown = event => {
    if (event.key === 'ArrowDown' || event.key === 'Enter') {
      event.preventDefault();
      focusRow(0);
    }
  };
}

function setUpShortcuts() {
  addEventListener('keydown', event => {
    if (byId('confirm').open || event.target.matches('input')) return;
    if (event.key === 'Escape' && selectedId) closePanel();
    if (event.key === '/') {
      event.preventDefault();
      filters.text.focus();
    }
  });
}

function setUpTheme() {
  const style = document.documentElement.style;
  style.colorScheme = localStorage.theme ?? '';
  byId('theme').onclick = () => {
    const systemTheme = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
    const current = style.colorScheme || systemTheme;
    const next = current === 'dark' ? 'light' : 'dark';
    style.colorScheme = next;
    localStorage.theme = next;
  };
}

setUpTabs();
setUpFilters();
setUpShortcuts();
setUpTheme();
follow(nodes, onNodesChanged, error => showConnection(`Not connected: ${error.message}`, 'bad'));
