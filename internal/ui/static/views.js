// Each view turns the apps that pass the filters into items, and says how to draw one item as a row of cells.
import {badge, button, el, text} from './dom.js';
import {rowHeight} from './rows.js';

function link(node, openPanel, label = node.name) {
  const element = button(node.id, label, () => openPanel(node), 'link');
  element.title = `${node.namespace}/${node.name}`;
  return element;
}

// flags shows what the two statuses do not: an app may be Synced and Healthy, and yet be paused, be proposed or have failed.
function flags(node) {
  const states = [node.failure && 'Failed', node.paused && 'Paused', node.proposed && 'proposed'].filter(Boolean);
  return states.flatMap(state => [' ', badge(state)]);
}

function reasonCell(node) {
  return el('span', {className: 'faint', title: node.reason ?? ''}, flags(node), ' ', node.reason);
}

export function fleet({apps, openPanel}) {
  return {
    name: 'fleet',
    items: apps,
    headings: ['Name', 'Sync', 'Health', 'Team', 'Project', 'Cluster', 'Revision', 'Why'],
    columns: 'minmax(150px, 2fr) 95px 105px repeat(3, minmax(70px, 1fr)) 70px minmax(90px, 4fr)',
    cells: app => [
      link(app, openPanel),
      badge(app.sync),
      badge(app.health),
      text(app.team),
      text(app.project),
      text(app.cluster),
      el('code', {}, app.revision),
      reasonCell(app),
    ],
  };
}

export function environments({apps, openPanel}) {
  const names = [...new Set(apps.map(app => app.environment))].sort();
  const items = [];
  for (const [stem, sameStem] of Map.groupBy(apps, app => app.stem)) {
    // Apps that share both a stem and an environment get a row each.
    const byEnvironment = Map.groupBy(sameStem, app => app.environment);
    const rowCount = Math.max(...[...byEnvironment.values()].map(group => group.length));
    for (let index = 0; index < rowCount; index++) {
      items.push({stem, byEnvironment, index});
    }
  }

  const appCell = app => {
    if (!app) return text('–', 'faint');
    const revision = el('code', {}, app.revision ?? 'none');
    return el('span', {}, link(app, openPanel, revision), ' ', badge(app.sync), ' ', badge(app.health), ...flags(app));
  };
  return {
    name: 'environments',
    items,
    headings: ['App', ...names],
    columns: `220px repeat(${names.length || 1}, minmax(280px, 1fr))`,
    cells: ({stem, byEnvironment, index}) => [text(stem), ...names.map(name => appCell(byEnvironment.get(name)?.[index]))],
  };
}

export function hierarchy(page) {
  return {
    name: 'hierarchy',
    items: flattenTree(page),
    headings: ['Name', 'Sync', 'Health', 'Why'],
    columns: 'minmax(380px, 1fr) 95px 105px minmax(90px, 1fr)',
    cells: item => [branchCell(item, page), badge(item.node.sync), badge(item.node.health), reasonCell(item.node)],
  };
}

// flattenTree lists the nodes and objects in sight. An item's moreSiblings says, for each level down to its own, whether more follow.
function flattenTree({apps, nodes, sorted, filtered, toggled, objectsOf}) {
  const shown = withAncestors(filtered ? apps : sorted, nodes);
  const childrenByParent = Map.groupBy(sorted.filter(node => shown.has(node)), node => node.parent);
  const isNode = object => nodes.has(`${object.kind}/${object.namespace}/${object.name}`);

  const items = [];
  const visit = (node, moreSiblings) => {
    // Only a parent starts open, because opening an app fetches its objects.
    const startsOpen = childrenByParent.has(node.id);
    const expanded = Boolean(node.id) && startsOpen !== toggled.has(node.id);
    items.push({node, moreSiblings, expanded});
    if (!expanded) return;

    const childNodes = childrenByParent.get(node.id) ?? [];
    const children = childNodes.concat(objectsOf(node).filter(object => !isNode(object)));
    children.forEach((child, i) => visit(child, [...moreSiblings, i < children.length - 1]));
  };
  const roots = childrenByParent.get(undefined) ?? [];
  roots.forEach(root => visit(root, []));
  return items;
}

function withAncestors(matches, nodes) {
  const found = new Set();
  for (const match of matches) {
    for (let node = match; node && !found.has(node); node = nodes.get(node.parent)) {
      found.add(node);
    }
  }
  return found;
}

function branchCell({node, moreSiblings, expanded}, {openPanel, toggle}) {
  const kind = text(node.kind, 'faint');
  const box = el('div', {className: 'box'});
  if (node.id) {
    const toggler = button(`toggle ${node.id}`, expanded ? '▾' : '▸', () => toggle(node), 'link');
    toggler.ariaExpanded = expanded;
    toggler.ariaLabel = `Contents of ${node.name}`;
    box.append(toggler, kind, link(node, openPanel));
  } else {
    box.append(kind, text(node.name));
  }
  return el('div', {className: 'branch'}, edges(moreSiblings), box);
}

const indent = 32;
const svgNamespace = 'http://www.w3.org/2000/svg';

// edges joins a node to its parent, and carries on the lines of the ancestors that have more children.
function edges(moreSiblings) {
  let strokes = '';
  moreSiblings.forEach((more, depth) => {
    const moveToTop = `M${depth * indent + indent / 2} 0`;
    if (more) strokes += `${moveToTop}v${rowHeight}`;
    const isOwnLevel = depth === moreSiblings.length - 1;
    if (isOwnLevel) strokes += `${moveToTop}v${rowHeight / 2 - 6}q0 6 6 6h${indent / 2}`;
  });

  const path = document.createElementNS(svgNamespace, 'path');
  path.setAttribute('d', strokes);
  const svg = document.createElementNS(svgNamespace, 'svg');
  svg.setAttribute('width', moreSiblings.length * indent);
  svg.setAttribute('height', rowHeight);
  svg.append(path);
  return svg;
}
