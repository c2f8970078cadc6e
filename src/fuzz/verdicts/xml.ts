type Attributes = Record<string, string | number | boolean | readonly number[] | undefined>;

/** Leaves out undefined attributes. No generated value needs escaping. */
export function writeElement(name: string, attributes: Attributes = {}, children: string[] = []): string {
  const pairs = Object.entries(attributes).flatMap(([key, value]) =>
    value === undefined ? [] : ` ${key}="${Array.isArray(value) ? value.join(" ") : value}"`,
  );
  const opening = `<${name}${pairs.join("")}`;
  if (children.length === 0) return `${opening}/>`;
  return `${opening}>\n${children.join("\n").replaceAll(/^/gm, "  ")}\n</${name}>`;
}
