// Only the rows in sight are in the page, so its size does not grow with the fleet.
import {byId, el, redraw, text} from './dom.js';

export const rowHeight = 36;
const margin = 10;
const list = byId('list'), rows = byId('rows');
let view = {items: []};

export function show(next) {
  view = next;
  list.className = view.name;
  list.style.setProperty('--columns', view.columns);
  byId('head').replaceChildren(...view.headings.map(heading => text(heading)));
  rows.style.height = `${view.items.length * rowHeight}px`;
  draw();
}

function draw() {
  const first = Math.max(0, Math.floor(list.scrollTop / rowHeight) - margin);
  const drawn = view.items.slice(first, first + Math.ceil(list.clientHeight / rowHeight) + 2 * margin).map((item, i) => {
    const row = el('div', {className: 'row'}, view.cells(item));
    row.style.top = `${(first + i) * rowHeight}px`;
    row.dataset.index = first + i;
    return row;
  });
  redraw(rows, view.items.length ? drawn : [el('p', {className: 'faint'}, 'No apps match.')]);
}

export function focusRow(index) {
  index = Math.max(0, Math.min(view.items.length - 1, index));
  list.scrollTop = Math.min(index * rowHeight, Math.max(list.scrollTop, (index + 2) * rowHeight - list.clientHeight));
  draw();
  const row = rows.querySelector(`[data-index="${index}"]`);
  (row?.querySelector('button') ?? Object.assign(row ?? list, {tabIndex: -1})).focus({preventScroll: true});
}

list.addEventListener('scroll', draw);
addEventListener('resize', draw);
list.addEventListener('keydown', event => {
  const page = Math.floor(list.clientHeight / rowHeight);
  const step = {ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity}[event.key];
  if (step) {
    event.preventDefault();
    focusRow(Number(event.target.closest('.row')?.dataset.index ?? -1) + step);
  }
});
