import { signal } from "@preact/signals";

/** The path segments after `#/`. */
export const route = signal(readRoute());

addEventListener("hashchange", () => {
  route.value = readRoute();
});

/** Navigates without adding a history entry. */
export function replaceRoute(...parts: string[]): void {
  history.replaceState(null, "", `#/${parts.join("/")}`);
  route.value = readRoute();
}

function readRoute(): string[] {
  return location.hash.slice(2).split("/").filter(Boolean);
}
