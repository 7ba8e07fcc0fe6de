// The API. EventSource cannot send a token, so the stream is read with fetch.

const SILENCE_MS = 12_000; // The server sends something every 5 s.

export class Refusal extends Error {
  constructor(status, text) {
    super(text);
    this.status = status;
  }
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function request(path, query, options) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { headers, ...options });
  if (!response.ok) throw new Refusal(response.status, (await response.json()).error);
  return response;
}

export const get = async (path, query = {}) =>
  (await request(path, query, { signal: AbortSignal.timeout(SILENCE_MS) })).json();

export const post = (path, query, body) => request(path, query, { method: "POST", body: JSON.stringify(body) });

/** Calls `take(kind, data)` with each event, until the stream ends, falls silent or is aborted. */
export async function follow(symbol, controller, take) {
  const response = await request("stream", { symbol }, { signal: controller.signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ; ) {
    const watchdog = setTimeout(() => controller.abort(), SILENCE_MS);
    const { value, done } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    const frames = (unread + value).split("\n\n");
    unread = frames.pop();
    for (const frame of frames) {
      const [, kind, data] = frame.match(/\nevent: (\w+)\ndata: (.*)/s) ?? [];
      if (kind) take(kind, JSON.parse(data));
    }
  }
}
