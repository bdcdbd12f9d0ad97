// Only the rows in sight are in the page, so its size does not grow with the fleet.
import {byId, el, redraw, text} from './dom.js';

// style.css has this height too.
export const rowHeight = 36;
// So many rows are drawn above and below those in sight, so that scrolling shows no gap.
const spareRows = 10;

const list = byId('list');
const rows = byId('rows');
let view = {items: []};

// showRows takes the result of a function in views.js.
export function showRows(next) {
  view = next;
  list.className = view.name;
  list.style.setProperty('--columns', view.columns);
  byId('head').replaceChildren(...view.headings.map(heading => text(heading)));
  rows.style.height = `${view.items.length * rowHeight}px`;
  draw();
}

function draw() {
  if (view.items.length === 0) {
    redraw(rows, [el('p', {className: 'faint'}, 'No apps match.')]);
    return;
  }
  const first = Math.max(0, Math.floor(list.scrollTop / rowHeight) - spareRows);
  const count = Math.ceil(list.clientHeight / rowHeight) + 2 * spareRows;
  const items = view.items.slice(first, first + count);
  redraw(rows, items.map((item, i) => makeRow(item, first + i)));
}

function makeRow(item, index) {
  const row = el('div', {className: 'row'}, view.cells(item));
  row.style.top = `${index * rowHeight}px`;
  row.dataset.index = index;
  return row;
}

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

export function focusRow(wanted) {
  const index = clamp(wanted, 0, view.items.length - 1);
  const scrollWithRowAtTop = index * rowHeight;
  // The heading takes the height of one row.
  const scrollWithRowAtBottom = (index + 2) * rowHeight - list.clientHeight;
  list.scrollTop = Math.min(scrollWithRowAtTop, Math.max(list.scrollTop, scrollWithRowAtBottom));
  draw();

  const row = rows.querySelector(`[data-index="${index}"]`);
  let target = row?.querySelector('button');
  if (!target) {
    target = row ?? list;
    target.tabIndex = -1;
  }
  target.focus({preventScroll: true});
}

function moveFocus(event) {
  const page = Math.floor(list.clientHeight / rowHeight);
  const steps = {ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity};
  const step = steps[event.key];
  if (!step) return;
  event.preventDefault();
  const current = Number(event.target.closest('.row')?.dataset.index ?? -1);
  focusRow(current + step);
}

addEventListener('resize', draw);
list.addEventListener('scroll', draw);
list.addEventListener('keydown', moveFocus);
