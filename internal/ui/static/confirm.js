// The dialog asks before each action that writes to the cluster.
import {act, getHold} from './api.js';
import {byId, el} from './dom.js';

const consequences = {
  sync: 'Its objects will be made to match git.',
  pause: 'Nothing will be synced, and its parent will neither edit nor delete it.',
  resume: 'It will be synced again, as its policy says.',
};

// openings counts how often the dialog has opened, so that a late answer cannot fill in a later question.
let openings = 0;

function openDialog(label, question, consequence) {
  openings++;
  byId('confirm').firstElementChild.reset();
  byId('question').textContent = question;
  byId('consequence').textContent = consequence;
  byId('held').hidden = true;
  byId('prune').hidden = true;
  byId('refusal').textContent = '';
  byId('proceed').textContent = label;
  byId('proceed').disabled = true;
  byId('confirm').showModal();
}

function enableProceed(makeAction) {
  byId('proceed').disabled = false;
  byId('proceed').onclick = async () => {
    try {
      await act(makeAction());
      byId('confirm').close();
    } catch (error) {
      byId('refusal').textContent = error.message;
    }
  };
}

// confirmAction asks before an app is synced, paused or resumed.
export function confirmAction(verb, node) {
  const label = verb[0].toUpperCase() + verb.slice(1);
  openDialog(label, `${label} ${node.namespace}/${node.name}?`, consequences[verb]);
  byId('prune').hidden = verb !== 'sync';
  enableProceed(() => ({verb, node, prune: byId('prune').control.checked}));
}

// confirmApproval shows the whole held list. It approves that list, whatever is held by the time of the click.
export async function confirmApproval(node) {
  openDialog('Approve', `Approve the deletion held by ${node.namespace}/${node.name}?`, 'Reading the list…');
  const opening = openings;
  try {
    const hold = await getHold(node);
    if (opening !== openings) return;
    showHold(hold);
    enableProceed(() => ({verb: 'approve', node, digest: hold.digest}));
  } catch (error) {
    if (opening !== openings) return;
    byId('consequence').textContent = '';
    byId('refusal').textContent = error.message;
  }
}

function showHold(hold) {
  const items = hold.items ?? [];
  const unlisted = hold.count - items.length;
  let consequence = `It is held because ${hold.cause}. ${hold.count} in all will be deleted.`;
  if (unlisted > 0) {
    consequence += ` ${unlisted} of them are not listed: another installation serves them, or the list is too long to store.`;
  }
  byId('consequence').textContent = consequence;

  const heading = el('tr', {}, ['Kind', 'Name', 'Reason'].map(title => el('th', {}, title)));
  const table = el('table', {}, heading);
  for (const item of items) {
    const cells = [item.kind, `${item.namespace}/${item.name}`, item.reason];
    table.append(el('tr', {}, cells.map(cell => el('td', {}, cell))));
  }
  byId('held').replaceChildren(table);
  byId('held').hidden = false;
}
