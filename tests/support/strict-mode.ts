/** Gives each key of a JSON Schema that `value` omits as null, at every depth, as a model in strict mode does. */
export function fillWithNulls({ properties, items }, value) {
  if (value === undefined) return null;
  if (items) return value.map((item) => fillWithNulls(items, item));
  if (!properties) return value;
  return Object.fromEntries(Object.entries(properties).map(([key, each]) => [key, fillWithNulls(each, value[key])]));
}
