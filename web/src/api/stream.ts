import { token } from "./http";

/** The server sends a heartbeat every five seconds. */
const silenceLimit = 12_000;
const firstRetry = 500;
const longestRetry = 10_000;

export interface StreamHandlers<T> {
  /** Each connection sends everything from the start. */
  onOpen?(): void;
  onMessage(message: T): void;
  /** Hears that a connection has ended, with a problem unless it was complete. Returns whether to connect again. */
  onEnd(problem: string | undefined, isFromServer: boolean): boolean;
}

/** Reads JSON messages from a WebSocket, until the function that it returns is called. */
export function openStream<T>(path: string, handlers: StreamHandlers<T>): () => void {
  let socket: WebSocket;
  let timer = 0;
  let retry = firstRetry;

  function stop() {
    clearTimeout(timer);
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  }

  function end(problem: string | undefined, isFromServer: boolean) {
    stop();
    if (handlers.onEnd(problem, isFromServer)) {
      timer = setTimeout(connect, retry);
      retry = Math.min(retry * 2, longestRetry);
    }
  }

  function expectMore() {
    clearTimeout(timer);
    timer = setTimeout(() => end("The server has stopped answering.", false), silenceLimit);
  }

  function receive(event: MessageEvent<string>) {
    expectMore();
    const message: T & { error?: string } = JSON.parse(event.data);
    if (message.error) {
      end(message.error, true);
    } else if (event.data !== "{}") {
      retry = firstRetry;
      handlers.onMessage(message);
    }
  }

  function connect() {
    const protocols = token() ? ["flotilla", `token.${token()}`] : ["flotilla"];
    socket = new WebSocket(location.origin.replace(/^http/, "ws") + path, protocols);
    socket.onopen = () => handlers.onOpen?.();
    socket.onmessage = receive;
    socket.onclose = (event) => end(event.code === 1000 ? undefined : "The connection to the server is lost.", false);
    expectMore();
  }

  connect();
  return stop;
}
