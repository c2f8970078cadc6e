/** Returns a custom property of theme.css, for canvas drawing. */
export function getThemeColor(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
