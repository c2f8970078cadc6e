import { expect, it } from "vitest";
import { MessageAssembler, publishJson } from "../../../src/nats/messages.js";

/** The parts in which `json` is published to a server with a `max_payload` of 300 bytes. */
function splitMessage(json: string) {
  const parts = [];
  const publish = (_: string, data: Uint8Array, { headers }) => void parts.push({ data, headers });
  publishJson({ info: { max_payload: 300 }, publish }, "subject", json);
  return parts;
}

it("reassembles interleaved messages", () => {
  const texts = ["é漢", "ab"].map((text) => JSON.stringify(text.repeat(30)));
  const [first, second] = texts.map(splitMessage);
  const assembler = new MessageAssembler();

  const completed = [first[0], ...second, ...first.slice(1)].flatMap((part) => assembler.addPart(part) ?? []);

  expect(completed).toEqual(texts.toReversed());
});

it.each([0, 1, 2])("completes no message that lacks part %i", (lostIndex) => {
  const parts = splitMessage(JSON.stringify("x".repeat(120)));
  const assembler = new MessageAssembler();

  expect(parts.toSpliced(lostIndex, 1).map((part) => assembler.addPart(part))).toEqual([undefined, undefined]);
});
