// Each view turns the apps that pass the filters into rows.
import {badge, button, el, text} from './dom.js';
import {rowHeight} from './rows.js';

const link = (node, open, label = node.name) => Object.assign(button(node.id, label, () => open(node), 'link'), {title: `${node.namespace}/${node.name}`});

export const fleet = ({apps, open}) => ({
  name: 'fleet', items: apps,
  headings: ['Name', 'Sync', 'Health', 'Team', 'Project', 'Cluster', 'Revision', 'Why'],
  columns: 'minmax(150px, 2fr) 95px 105px repeat(3, minmax(70px, 1fr)) 70px minmax(90px, 4fr)',
  cells: app => [
    link(app, open), badge(app.sync), badge(app.health), text(app.team), text(app.project), text(app.cluster),
    el('code', {}, app.revision), text(app.reason ?? (app.paused ? 'it is paused' : ''), 'faint'),
  ],
});

export function environments({apps, open}) {
  const names = [...new Set(apps.map(app => app.environment))].sort();
  // Apps that share a stem and an environment get a row each.
  const items = [...Map.groupBy(apps, app => app.stem)].flatMap(([stem, family]) => {
    const byEnvironment = Map.groupBy(family, app => app.environment);
    return Array.from({length: Math.max(...[...byEnvironment.values()].map(same => same.length))}, (_, i) => ({stem, app: name => byEnvironment.get(name)?.[i]}));
  });
  const cell = app => app ? el('span', {}, link(app, open, el('code', {}, app.revision ?? 'none')), ' ', badge(app.sync), ' ', badge(app.health)) : text('–', 'faint');
  return {
    name: 'environments', items, headings: ['App', ...names], columns: `220px repeat(${names.length || 1}, minmax(280px, 1fr))`,
    cells: row => [text(row.stem), ...names.map(name => cell(row.app(name)))],
  };
}

const indent = 32;

// edges joins a node to its parent, and carries on the lines of the ancestors that have more children.
function edges(continues) {
  const svg = document.createElementNS('http://www.w3.org/2000/svg', 'svg'), path = document.createElementNS(svg.namespaceURI, 'path');
  svg.setAttribute('width', continues.length * indent);
  svg.setAttribute('height', rowHeight);
  path.setAttribute('d', continues.map((more, depth) => {
    const start = `M${depth * indent + indent / 2} 0`;
    return (more ? `${start}v${rowHeight}` : '') + (depth === continues.length - 1 ? `${start}v${rowHeight / 2 - 6}q0 6 6 6h${indent / 2}` : '');
  }).join(''));
  svg.append(path);
  return svg;
}

export function hierarchy({apps, nodes, sorted, filtered, open, toggled, toggle, objectsOf}) {
  const wanted = new Set();
  for (let node of filtered ? apps : sorted) {
    for (; node && !wanted.has(node); node = nodes.get(node.parent)) wanted.add(node);
  }
  const below = Map.groupBy(sorted.filter(node => wanted.has(node)), node => node.parent), items = [];
  const visit = (node, continues) => {
    // Parents start open, and an app's objects are fetched when it is opened.
    const expanded = node.id && below.has(node.id) !== toggled.has(node.id);
    items.push({node, continues, expanded});
    if (!expanded) return;
    const children = [...below.get(node.id) ?? [], ...objectsOf(node).filter(object => !nodes.has(`${object.kind}/${object.namespace}/${object.name}`))];
    children.forEach((child, i) => visit(child, [...continues, i < children.length - 1]));
  };
  below.get(undefined)?.forEach(root => visit(root, []));
  const toggler = (node, expanded) => Object.assign(button(`toggle ${node.id}`, expanded ? '▾' : '▸', () => toggle(node), 'link'), {ariaExpanded: expanded, ariaLabel: `Contents of ${node.name}`});
  return {
    name: 'hierarchy', items, headings: ['Name', 'Sync', 'Health', 'Why'], columns: 'minmax(380px, 1fr) 95px 105px minmax(90px, 1fr)',
    cells: ({node, continues, expanded}) => [
      el('div', {className: 'branch'}, edges(continues),
        el('div', {className: 'box'}, node.id && toggler(node, expanded), text(node.kind, 'faint'), node.id ? link(node, open) : text(node.name))),
      badge(node.sync), badge(node.health), text(node.reason, 'faint'),
    ],
  };
}
