import { QUERIES, QUERY_RESULTS, type QueryKind } from "../protocol/queries.js";
import { type Endpoint, parseInput } from "./endpoint.js";
import { buildHeaders, JSON_MEDIA_TYPE } from "./response.js";

const ROUTES: [QueryKind, path: string, summary: string][] = [
  ["history", "/v1/history", "Search the timeline, newest first"],
  ["live", "/v1/sources/:source/live", "Where a source's bodies are, and each reading beside its limit"],
  ["trend", "/v1/sources/:source/trend", "A source's recent readings"],
  ["geometry", "/v1/models/:model_sha256/geometry", "What a model looks like"],
  ["trace", "/v1/proposals/:proposal_id/trace", "A proposal's preview and real motion, executed again"],
  ["refusal", "/v1/sources/:source/refusals/:seq/trace", "The dry run that refused a request, executed again"],
  ["bundle", "/v1/proposals/:proposal_id/bundle", "A proposal and its lead-up, for `holdpoint replay`"],
];

export const QUERY_ENDPOINTS = ROUTES.map(([kind, path, summary]): Endpoint => {
  const mediaType = kind === "bundle" ? "application/zip" : JSON_MEDIA_TYPE;

  return {
    method: "GET",
    path,
    name: kind,
    summary,
    inputSchema: QUERIES[kind],
    outputSchema: kind === "bundle" ? undefined : QUERY_RESULTS[kind],
    mediaType,
    async serve({ queries }, input) {
      const query = parseInput(QUERIES[kind], input);
      const answer = query.ok ? await queries.runQuery(kind, query.data) : query;
      return answer.ok ? new Response(answer.data, { headers: buildHeaders(mediaType) }) : answer;
    },
  };
});
