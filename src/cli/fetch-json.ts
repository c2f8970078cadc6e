import { once } from "node:events";
import { json } from "node:stream/consumers";
import type { RequestOptions } from "../client/operator-client.js";

/** Node's `fetch` takes longer to load than all the rest of `holdpoint stop` takes to run. */
export async function fetchJson(url: URL, { body, ...options }: RequestOptions) {
  const { request } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
  const [response] = await once(request(url, options).end(body), "response");

  const status: number = response.statusCode;
  return { ok: status >= 200 && status < 300, status, json: () => json(response) };
}
