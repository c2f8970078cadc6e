import { signal } from "@preact/signals";

export const NO_FILTERS = { q: "", source: "", kind: "", before: "" };

/** Global, so that the search persists when the user opens a proposal and navigates back. */
export const filters = signal(NO_FILTERS);
