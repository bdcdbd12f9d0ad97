// The panel shows one app, set or source.
import {getDiff} from './api.js';
import {confirmAction, confirmApproval} from './confirm.js';
import {badge, button, byId, el, redraw, text} from './dom.js';

const when = time => time ? new Date(time).toLocaleString() : '';
const table = (items, cells) => items?.length ? el('table', {}, items.map(item => el('tr', {}, cells(item).map(cell => el('td', {}, cell))))) : text('None', 'faint');
const section = (title, ...content) => el('section', {}, el('h3', {}, title), ...content);
const diffLine = line => el('span', {className: {'+': 'good', '-': 'bad', '@': 'faint'}[line[0]] ?? ''}, `${line}\n`);

// A diff costs a fetch and a render, so it is made on request, and kept until another app is shown.
let diff = {};

async function compare(node) {
  const {view} = diff;
  view.replaceChildren(text('Comparing…', 'faint'));
  try {
    const objects = (await getDiff(node))?.[0].objects ?? [];
    view.replaceChildren(...objects.map(o => el('div', {},
      el('p', {}, `${o.kind} ${o.name} ${o.action}${o.note ? `: ${o.note}` : ''}`), o.diff && el('pre', {tabIndex: 0}, o.diff.trimEnd().split('\n').map(diffLine)))));
    if (!objects.length) view.append(el('p', {}, 'The cluster matches git.'));
  } catch (error) {
    view.replaceChildren(el('p', {className: 'bad'}, error.message));
  }
}

const appSections = (node, details) => [
  section('Diff', button('diff', 'Compare with git', () => compare(node)), diff.view),
  details.error && el('p', {className: 'bad'}, details.error),
  section('Conditions', table(details.conditions, c => [c.type, c.message])),
  section('Objects', table(details.resources, r => [r.kind, r.name, badge(r.status), badge(r.health?.status)])),
  section('Events', details.eventsError ?? table(details.events, e => [when(e.at), text(e.message, e.type === 'Warning' ? 'warn' : '')])),
  section('History', table(details.history, h => [when(h.at), el('code', {}, h.revision), h.by || 'automated'])),
];

export function showPanel(node, detailsOf, close) {
  const panel = byId('panel');
  panel.hidden = !node;
  if (diff.id !== node?.id) diff = {id: node?.id, view: el('div', {ariaLive: 'polite'})};
  if (!node) return;
  const isApp = node.kind === 'Application', action = (verb, label) => button(verb, label, () => confirmAction(verb, node));
  redraw(panel, [
    el('div', {className: 'title'}, el('h2', {}, node.name), button('close', 'Close', close)),
    el('p', {className: 'faint'}, `${node.kind} in ${node.namespace}`, isApp && `, project ${node.project}, cluster ${node.cluster}`),
    el('p', {}, badge(node.sync), badge(node.health), node.paused && badge('Paused')),
    node.reason && el('p', {}, node.reason),
    el('div', {className: 'actions'},
      isApp && [action('sync', 'Sync'), node.paused ? action('resume', 'Resume') : action('pause', 'Pause')], node.digest && button('approve', 'Approve deletion', () => confirmApproval(node))),
    ...isApp ? appSections(node, detailsOf(node)) : [],
  ]);
}
