// The token arrives in the address, and is kept for this tab alone.
if (location.hash.startsWith('#token=')) {
  sessionStorage.token = location.hash.slice('#token='.length);
  history.replaceState(null, '', '/');
}

async function send(path, options) {
  const response = await fetch(`/api/${path}`, {...options, headers: {Authorization: `Bearer ${sessionStorage.token}`}});
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const appPath = node => `apps/${encodeURIComponent(node.namespace)}/${encodeURIComponent(node.name)}`;

export const getDetails = async node => (await send(appPath(node))).json();
export const getDiff = async node => (await send(`${appPath(node)}/diff`)).json();
export const getHold = async node => (await send(`holds/${[node.kind, node.namespace, node.name].map(encodeURIComponent).join('/')}`)).json();
export const act = action => send('actions', {method: 'POST', body: JSON.stringify(action)});

// follow keeps a map of nodes current for as long as the page is open.
export async function follow(nodes, changed, failed) {
  for (;; await new Promise(resume => setTimeout(resume, 2000))) {
    try {
      const reader = (await send('fleet')).body.pipeThrough(new TextDecoderStream()).getReader();
      nodes.clear();
      for (let pending = '', chunk; !(chunk = await reader.read()).done;) {
        const lines = (pending + chunk.value).split('\n');
        pending = lines.pop();
        for (const {put = [], gone = []} of lines.map(line => JSON.parse(line))) {
          put.forEach(node => nodes.set(node.id, node));
          gone.forEach(id => nodes.delete(id));
        }
        if (lines.length) changed();
      }
    } catch (error) {
      failed(error);
    }
  }
}
