import { type ReadonlySignal, signal } from "@preact/signals";

export const isDarkMode = watchMediaQuery("(prefers-color-scheme: dark)");
export const isWideLayout = watchMediaQuery("(min-width: 900px)");
export const prefersReducedMotion = watchMediaQuery("(prefers-reduced-motion: reduce)");

function watchMediaQuery(query: string): ReadonlySignal<boolean> {
  const media = matchMedia(query);
  const matches = signal(media.matches);
  media.addEventListener("change", () => {
    matches.value = media.matches;
  });
  return matches;
}
