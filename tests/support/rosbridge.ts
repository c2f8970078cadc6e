import { once } from "node:events";
import { WebSocketServer } from "ws";
import { registerCleanup } from "./cleanup.js";

/** Starts a loopback rosbridge server that publishes `messages` every 20 ms, and records what it receives. */
export async function startRosbridge(messages: object[], port = 0) {
  const server = new WebSocketServer({ host: "127.0.0.1", port });
  await once(server, "listening");

  const received: { op: string; topic: string }[] = [];
  server.on("connection", (socket) => socket.on("message", (data) => received.push(JSON.parse(String(data)))));

  const send = (text: string) => {
    for (const socket of server.clients) socket.send(text);
  };
  const publisher = setInterval(() => {
    const header = { stamp: { sec: 12, nanosec: 5e8 }, frame_id: "" };
    for (const msg of messages)
      send(JSON.stringify({ op: "publish", topic: "/joint_states", msg: { header, ...msg } }));
  }, 20);

  const close = async () => {
    clearInterval(publisher);
    for (const socket of server.clients) socket.terminate();
    await new Promise((resolve) => server.close(resolve));
  };
  registerCleanup(close);

  const { port: boundPort } = server.address() as { port: number };
  return { port: boundPort, url: `ws://127.0.0.1:${boundPort}`, received, send, close };
}
