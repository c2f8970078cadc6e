import { request as httpRequest } from "node:http";
import { request as httpsRequest, type RequestOptions } from "node:https";
import { json } from "node:stream/consumers";

/** One request with exactly these headers and bytes, which `fetch` does not allow. Its reply must be JSON. */
export function sendRawRequest(url: string, options: RequestOptions, body?: string | Buffer) {
  const request = url.startsWith("https:") ? httpsRequest : httpRequest;
  const method = body === undefined ? "GET" : "POST";

  return new Promise((resolve, reject) => {
    request(url, { method, agent: false, ...options }, (response) => {
      const { statusCode: status, headers } = response;
      json(response).then((reply) => resolve({ status, headers, body: reply }), reject);
    })
      .on("error", reject)
      .end(body);
  });
}

export function buildJsonHeaders(token?: string) {
  return { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
}

/** Matches an error reply of `/v1`. */
export function buildErrorReply(status: number, code: string) {
  return { status, body: { error: { code } } };
}
