import { isUtf8 } from "node:buffer";
import { legacyHookDecode, normalizeEncoding } from "@exodus/bytes/encoding.js";
import { SaxesParser } from "saxes";
import { ModelError } from "../../src/device/model.js";

export interface XmlElement {
  name: string;
  attributes: Record<string, string>;
  children: XmlElement[];
  text: string;
  /** As `file:line`. */
  location: string;
  /** Its offsets in the decoded text, from its start tag to the end of its end tag. */
  start: number;
  end: number;
}

export interface XmlFile {
  /** In document order, so the root is first. */
  elements: XmlElement[];
  /** Well-formedness errors, some of which robot tools tolerate. */
  errors: string[];
}

/** A byte-order mark decides first. Valid UTF-8 is read as such, since editors do not update the declaration. */
export function decodeXml(bytes: Uint8Array): string {
  const header = Buffer.from(bytes.subarray(0, 200)).toString("latin1");
  const label = isUtf8(bytes) ? undefined : /^\s*<\?xml[^>]*\bencoding\s*=\s*["']([\w.:-]+)/.exec(header)?.[1];
  if (label && !normalizeEncoding(label)) throw new ModelError(`its XML declares the unknown encoding ${label}`);
  return legacyHookDecode(bytes, label);
}

export function parseXml(file: string, bytes: Uint8Array): XmlFile {
  const source = decodeXml(bytes);
  const parsed: XmlFile = { elements: [], errors: [] };
  const openElements: XmlElement[] = [];
  const parser = new SaxesParser({ xmlns: false, fileName: file });

  let start = 0;
  parser.on("opentagstart", () => (start = source.lastIndexOf("<", parser.position - 1)));
  parser.on("opentag", ({ name, attributes }) => {
    const location = `${file}:${parser.line}`;
    const element = { name, attributes, children: [], text: "", location, start, end: parser.position };
    openElements.at(-1)?.children.push(element);
    openElements.push(element);
    parsed.elements.push(element);
  });
  parser.on("text", (text) => {
    const element = openElements.at(-1);
    if (element) element.text += text;
  });
  parser.on("closetag", () => Object.assign(openElements.pop() ?? {}, { end: parser.position }));
  parser.on("error", ({ message }) => parsed.errors.length < 100 && parsed.errors.push(message));

  parser.write(source).close();
  return parsed;
}

/** Returns UTF-8 in which each of `elements`, in document order, is replaced. Line numbers do not change. */
export function replaceElements(
  bytes: Uint8Array,
  elements: XmlElement[],
  formatReplacement: (element: XmlElement) => string,
): Uint8Array {
  const source = decodeXml(bytes);
  let [text, offset] = ["", 0];
  for (const element of elements) {
    const lineBreaks = source.slice(element.start, element.end).replaceAll(/[^\n]/g, "");
    text += source.slice(offset, element.start) + formatReplacement(element) + lineBreaks;
    offset = element.end;
  }
  return Buffer.from(text + source.slice(offset));
}

/** MuJoCo reads an included file as UTF-8, whatever it declares. Returns other files unchanged. */
export function transcodeXml(bytes: Uint8Array): Uint8Array {
  const isXml = /^(\s*<\?xml\s|\xff\xfe[<\s]\0|\xfe\xff\0[<\s])/.test(
    Buffer.from(bytes.subarray(0, 200)).toString("latin1"),
  );
  return isXml && !isUtf8(bytes) ? Buffer.from(decodeXml(bytes)) : bytes;
}

export function findChildren(element: XmlElement | undefined, name: string): XmlElement[] {
  return element?.children.filter((child) => child.name === name) ?? [];
}

export function findChild(element: XmlElement | undefined, name: string): XmlElement | undefined {
  return element?.children.find((child) => child.name === name);
}

export type Attributes = Record<string, string | number | boolean | readonly number[] | undefined>;

/** Omits attributes whose value is undefined. */
export function formatElement(name: string, attributes: Attributes = {}, children: string[] = []): string {
  const formatted = Object.entries(attributes).flatMap(([key, value]) => {
    if (value === undefined) return [];
    const text = Array.isArray(value) ? value.join(" ") : String(value);
    return ` ${key}="${text.replace(/[&<>"\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`)}"`;
  });
  const start = `<${name}${formatted.join("")}`;
  return children.length === 0 ? `${start}/>` : `${start}>\n${children.join("\n")}\n</${name}>`;
}
