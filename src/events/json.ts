/** Returns undefined if `text` is not JSON. */
export function tryParseJson<Value = unknown>(text: string): Value | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
