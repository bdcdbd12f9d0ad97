// The panel shows one app, set or source.
import {getDiff} from './api.js';
import {confirmAction, confirmApproval} from './confirm.js';
import {badge, button, byId, el, redraw, text} from './dom.js';

// A diff costs a fetch and a render, so it is made on request, and kept until another app is shown.
let diff = {};

// showPanel hides the panel if there is no node.
export function showPanel(node, detailsOf, close) {
  const panel = byId('panel');
  panel.hidden = !node;
  if (diff.id !== node?.id) {
    diff = {id: node?.id, view: el('div', {ariaLive: 'polite'})};
  }
  if (!node) return;

  const isApp = node.kind === 'Application';
  const content = [
    el('div', {className: 'title'}, el('h2', {}, node.name), button('close', 'Close', close)),
    el('p', {className: 'faint'}, `${node.kind} in ${node.namespace}`, isApp && `, project ${node.project}, cluster ${node.cluster}`),
    el('p', {}, badge(node.sync), badge(node.health),
      node.failure && badge('Failed'), node.paused && badge('Paused'), node.proposed && badge('proposed')),
    node.reason && el('p', {}, node.reason),
    el('div', {className: 'actions'},
      isApp && appButtons(node),
      node.digest && button('approve', 'Approve deletion', () => confirmApproval(node))),
  ];
  if (isApp) content.push(...appSections(node, detailsOf(node)));
  redraw(panel, content);
}

function appButtons(node) {
  const actionButton = (verb, label) => button(verb, label, () => confirmAction(verb, node));
  const pauseOrResume = node.paused ? actionButton('resume', 'Resume') : actionButton('pause', 'Pause');
  return [actionButton('sync', 'Sync'), pauseOrResume];
}

function appSections(node, details) {
  const conditionCells = condition => [condition.type, condition.message];
  const objectCells = object => [object.kind, object.name, badge(object.status), badge(object.health?.status)];
  const eventCells = event => [formatTime(event.at), text(event.message, event.type === 'Warning' ? 'warn' : '')];
  const historyCells = sync => [formatTime(sync.at), el('code', {}, sync.revision), sync.by, sync.author ?? '', sync.subject ?? ''];
  return [
    section('Diff', button('diff', 'Compare with git', () => showDiff(node)), diff.view),
    details.error && el('p', {className: 'bad'}, details.error),
    section('Conditions', table(details.conditions, conditionCells)),
    section('Objects', table(details.resources, objectCells)),
    section('Events', details.eventsError ?? table(details.events, eventCells)),
    section('History', table(details.history, historyCells)),
  ];
}

const formatTime = time => time ? new Date(time).toLocaleString() : '';

const section = (title, ...content) => el('section', {}, el('h3', {}, title), ...content);

function table(items, cellsOf) {
  if (!items?.length) return text('None', 'faint');
  const row = item => el('tr', {}, cellsOf(item).map(cell => el('td', {}, cell)));
  return el('table', {}, items.map(row));
}

async function showDiff(node) {
  // The panel may show another app by the time of the answer.
  const view = diff.view;
  view.replaceChildren(text('Comparing…', 'faint'));
  try {
    const apps = await getDiff(node);
    const objects = apps?.[0].objects ?? [];
    view.replaceChildren(...objects.map(objectDiff));
    if (objects.length === 0) view.append(el('p', {}, 'The cluster matches git.'));
  } catch (error) {
    view.replaceChildren(el('p', {className: 'bad'}, error.message));
  }
}

function objectDiff(object) {
  const note = object.note ? `: ${object.note}` : '';
  const heading = el('p', {}, `${object.kind} ${object.name} ${object.action}${note}`);
  if (!object.diff) return el('div', {}, heading);
  const lines = object.diff.trimEnd().split('\n');
  return el('div', {}, heading, el('pre', {tabIndex: 0}, lines.map(diffLine)));
}

const classesBySign = {'+': 'good', '-': 'bad', '@': 'faint'};

const diffLine = line => el('span', {className: classesBySign[line[0]] ?? ''}, `${line}\n`);
