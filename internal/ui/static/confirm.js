import {act} from './api.js';
import {byId} from './dom.js';

export const heldList = node => node.held.split(': to go ahead')[0];

const consequences = {
  sync: () => 'Its objects will be made to match git.',
  pause: () => 'Nothing will be synced, and its parent will neither edit nor delete it.',
  resume: () => 'It will be synced again, as its policy says.',
  approve: node => `${heldList(node)}. These Applications will be deleted.`,
};

// confirm sends the node as it is shown now, whatever it becomes while the dialog is open.
export function confirm(verb, node) {
  const dialog = byId('confirm'), form = dialog.firstElementChild, label = verb[0].toUpperCase() + verb.slice(1);
  form.reset();
  byId('question').textContent = `${label} ${verb === 'approve' ? 'the deletion held by ' : ''}${node.namespace}/${node.name}?`;
  byId('consequence').textContent = consequences[verb](node);
  byId('refusal').textContent = '';
  byId('prune').hidden = verb !== 'sync';
  byId('proceed').textContent = label;
  byId('proceed').onclick = () => act({verb, node, prune: form.prune.checked}).then(() => dialog.close(), error => byId('refusal').textContent = error.message);
  dialog.showModal();
}
