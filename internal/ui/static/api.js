// These functions call the server in package ui.

const tokenPrefix = '#token=';
const reconnectMilliseconds = 2000;

// The token arrives in the address, and is kept for this tab alone.
if (location.hash.startsWith(tokenPrefix)) {
  sessionStorage.token = location.hash.slice(tokenPrefix.length);
  history.replaceState(null, '', '/');
}

async function send(segments, options) {
  const path = segments.map(encodeURIComponent).join('/');
  const headers = {Authorization: `Bearer ${sessionStorage.token}`};
  const response = await fetch(`/api/${path}`, {...options, headers});
  if (!response.ok) throw new Error(await response.text());
  return response;
}

async function get(...segments) {
  const response = await send(segments);
  return response.json();
}

export const getDetails = node => get('apps', node.namespace, node.name);
export const getDiff = node => get('apps', node.namespace, node.name, 'diff');
export const getHold = node => get('holds', node.kind, node.namespace, node.name);
export const act = action => send(['actions'], {method: 'POST', body: JSON.stringify(action)});

// follow keeps a map of nodes current for as long as the page is open.
export async function follow(nodes, onChange, onError) {
  while (true) {
    try {
      await readStream(nodes, onChange);
    } catch (error) {
      onError(error);
    }
    await new Promise(resume => setTimeout(resume, reconnectMilliseconds));
  }
}

async function readStream(nodes, onChange) {
  const response = await send(['fleet']);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  // Each stream begins with every node.
  nodes.clear();

  let unfinishedLine = '';
  while (true) {
    const chunk = await reader.read();
    if (chunk.done) return;
    const lines = (unfinishedLine + chunk.value).split('\n');
    unfinishedLine = lines.pop();
    for (const line of lines) {
      const {put = [], gone = []} = JSON.parse(line);
      put.forEach(node => nodes.set(node.id, node));
      gone.forEach(id => nodes.delete(id));
    }
    if (lines.length > 0) onChange();
  }
}
