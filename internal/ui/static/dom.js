// Elements are built from nodes and text alone, so users' text is never parsed as markup.

export const byId = id => document.getElementById(id);

export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

// A button's key lets it keep the focus when it is drawn anew.
export function button(key, label, onclick, className = '') {
  const element = el('button', {type: 'button', onclick, className}, label);
  element.dataset.key = key;
  return element;
}

export function redraw(container, children) {
  const key = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.replaceChildren(...children.filter(Boolean));
  if (key) {
    (container.querySelector(`[data-key="${CSS.escape(key)}"]`) ?? container.closest('[tabindex]'))?.focus({preventScroll: true});
  }
}

const tones = {Synced: 'good', Healthy: 'good', Degraded: 'bad', Unknown: 'bad'};

export const badge = (state, label = state) => el('span', state ? {className: `state ${tones[state] ?? 'warn'}`} : {}, label);

export const text = (value, className = '') => el('span', {className, title: value ?? ''}, value);
