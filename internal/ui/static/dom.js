// Elements are built from nodes and text alone, so users' text is never parsed as markup.

export const byId = id => document.getElementById(id);

// el makes an element. It leaves out the children that are empty or false, so that one can be written `condition && child`.
export function el(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

// A button's key lets it keep the focus when it is drawn anew.
export function button(key, label, onclick, className = '') {
  const element = el('button', {type: 'button', onclick, className}, label);
  element.dataset.key = key;
  return element;
}

export const findButton = (container, key) => container.querySelector(`[data-key="${CSS.escape(key)}"]`);

// redraw replaces a container's children, and gives the focus back to the button that had it.
export function redraw(container, children) {
  const focusedKey = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...children.filter(Boolean));
  if (!focusedKey) return;
  const successor = findButton(container, focusedKey) ?? container.closest('[tabindex]');
  successor?.focus({preventScroll: true});
}

const stateClasses = {Synced: 'good', Healthy: 'good', Degraded: 'bad', Failed: 'bad', Unknown: 'bad'};

// badge shows a sync or health status. It is an empty cell if there is none.
export function badge(state) {
  if (!state) return el('span', {});
  return el('span', {className: `state ${stateClasses[state] ?? 'warn'}`}, state);
}

// text repeats its value as a tooltip, because a cell may cut it short.
export const text = (value, className = '') => el('span', {className, title: value ?? ''}, value);
