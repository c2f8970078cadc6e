import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { isLoopback } from "../identity/loopback.js";
import type { App } from "./app.js";

/** These limit the time to receive a request, not the time to respond. */
const TIMEOUTS = { headersTimeout: 10_000, requestTimeout: 20_000, connectionsCheckingInterval: 2000 };
const KEEP_ALIVE_MS = 65_000;

export interface ListenOptions {
  host: string;
  port: number;
  tls?: { cert: Buffer; key: Buffer } | undefined;
  /** The https origin that clients use: this server's if `tls` is set, otherwise a proxy's. */
  publicUrl?: URL | undefined;
  /** Allows @hono/node-server to replace the global `Request` and `Response` with its faster classes. */
  ownsProcess?: boolean | undefined;
}

export interface Listener {
  url: string;
  close(): Promise<void>;
}

/** Throws if `host` is not loopback and there is no https `publicUrl`, since tokens would travel in plaintext. */
export function checkExposure({ host, tls, publicUrl }: ListenOptions): void {
  if (publicUrl && publicUrl.protocol !== "https:") throw new Error("--public-url must begin with https://.");
  if (isLoopback(host) || publicUrl) return;

  const remedy = tls
    ? "Add --public-url"
    : "Give --public-url with --tls-cert and --tls-key, or with a TLS proxy in front";
  throw new Error(`${host} is not a loopback address, so it needs TLS and the https URL that clients use. ${remedy}.`);
}

export async function listen(app: App, address: ListenOptions): Promise<Listener> {
  const { host, port, tls } = address;
  checkExposure(address);

  const options = { ...TIMEOUTS, ...tls, keepAliveTimeout: KEEP_ALIVE_MS };
  const requestListener = getRequestListener(app.fetch, { overrideGlobalObjects: address.ownsProcess ?? false });
  const server = tls ? createHttpsServer(options, requestListener) : createHttpServer(options, requestListener);

  await once(server.listen({ host, port, backlog: 4096 }), "listening").catch((error) => {
    const cause = error.code === "EADDRINUSE" ? "it is in use. Choose another --port" : error.message;
    throw new Error(`Cannot listen on port ${port} of ${host}: ${cause}.`);
  });

  const boundPort = (server.address() as AddressInfo).port;
  const localUrl = `${tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${boundPort}`;
  return {
    url: address.publicUrl?.origin ?? localUrl,
    async close() {
      server.close();
      server.closeAllConnections();
      await once(server, "close");
    },
  };
}
