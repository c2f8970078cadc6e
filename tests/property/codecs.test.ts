import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatProposalId, parseProposalId } from "../../src/events/ids.js";
import { ProposalId } from "../../src/events/values.js";
import { matrixToQuaternion, normalizeQuaternion } from "../../src/geometry/quaternion.js";
import {
  decodeEventLine,
  encodeEventLine,
  getBlobPath,
  getChunkPath,
  parseChunkPath,
} from "../../src/log/bundle/format.js";
import { CommitCodec } from "../../src/log/jetstream/commit.js";
import { formatLogHead, parseLogHead } from "../../src/log/log-head.js";
import { parseNatsAddress } from "../../src/nats/address.js";
import { decodeSubjectToken, encodeSubjectToken } from "../../src/nats/subjects.js";
import { Cursor } from "../../src/protocol/queries.js";
import { formatCursor, parseCursor } from "../../src/queries/cursor.js";
import { findFirstDifference } from "../../src/replay/difference.js";
import { anyText, forAll, hash, identifier } from "./arbitraries.js";

const sourceNumber = fc.integer({ min: 1, max: 9999 });
const seq = fc.integer({ min: 1, max: 1e12 - 1 });
const stored = fc
  .record({ seq, hash, note: anyText, more: fc.jsonValue({ maxDepth: 2 }) })
  .map(({ seq, hash, ...rest }) => ({ seq, hash, text: JSON.stringify({ v: 1, seq, ...rest }) }));

test("a proposal's id is well-formed, and round-trips its source and its counter", async () => {
  await forAll(fc.record({ sourceNumber, counter: fc.nat(1e8 - 1) }), (parts) => {
    expect(parseProposalId(ProposalId.parse(formatProposalId(parts.sourceNumber, parts.counter)))).toEqual(parts);
  });
});

test("a cursor is accepted by the API, and round-trips each source's position", async () => {
  await forAll(fc.array(fc.tuple(sourceNumber, fc.oneof(seq, fc.constant(0))), { minLength: 1 }), (positions) => {
    expect(parseCursor(Cursor.parse(formatCursor(new Map(positions))))).toEqual(new Map(positions));
  });
});

test("a head round-trips its positions, and changes with any source's last hash", async () => {
  const origin = fc.option(fc.record({ seq, hash, state_sha256: hash }), { nil: undefined });
  const range = fc.record({ number: sourceNumber, origin, end: fc.record({ seq, hash }) });

  await forAll(fc.tuple(fc.array(range, { minLength: 1, maxLength: 4 }), fc.nat()), ([ranges, chosen]) => {
    const positions = ranges.map(({ number, end, origin }) => ({ number, seq: end.seq, originSeq: origin?.seq }));
    const isPlain = ranges.length === 1 && !ranges[0].origin;
    const head = parseLogHead(formatLogHead(ranges));
    expect(head.positions).toEqual(isPlain ? [] : positions);

    const at = chosen % ranges.length;
    const forged = ranges.with(at, { ...ranges[at], end: { ...ranges[at].end, hash: "f".repeat(64) } });
    expect(parseLogHead(formatLogHead(forged)).digest).not.toBe(head.digest);
  });
});

function createCodec(maxBytes) {
  const blobs = new Map();
  const store = { putBlob: async (id, bytes) => void blobs.set(id, bytes), getBlob: async (id) => blobs.get(id) };
  return new CommitCodec(store, () => maxBytes);
}

test("a JetStream commit is JSON and keeps each event's bytes, in the message or in a blob", async () => {
  const maxBytes = fc.constantFrom(80, Number.POSITIVE_INFINITY);

  await forAll(fc.tuple(fc.array(stored, { minLength: 1, maxLength: 5 }), maxBytes), async ([events, limit]) => {
    const codec = createCodec(limit);
    const body = Buffer.from(await codec.encodeCommit(events)).toString();
    expect(await codec.decodeCommit({ seq: 7, string: () => body })).toEqual({ position: 7, events });
    expect(Buffer.byteLength(body)).toBeLessThanOrEqual(limit);
    expect(Object.keys(JSON.parse(body))).toHaveLength(limit === 80 ? 1 : events.length);
  });
});

test("a commit with one line that is not an event decodes to no events", async () => {
  const codec = createCodec(Number.POSITIVE_INFINITY);

  await forAll(
    fc.tuple(fc.array(stored, { minLength: 1, maxLength: 5 }), anyText, fc.nat()),
    async ([events, garbage, at]) => {
      const lines = Buffer.from(await codec.encodeCommit(events))
        .toString()
        .split("\n");
      const body = lines.with(1 + (at % events.length), garbage).join("\n");
      expect((await codec.decodeCommit({ seq: 7, string: () => body })).events).toEqual([]);
    },
  );
});

test("a bundle's line is one line of JSON, and keeps its event's bytes", async () => {
  await forAll(stored, (event) => {
    const [line, ...rest] = Buffer.from(encodeEventLine(event)).toString().split("\n");
    expect(rest).toEqual([""]);
    expect(decodeEventLine(line, 0)).toEqual(event);
    expect(JSON.parse(line).hash).toBe(event.hash);
  });
});

test("a bundle's paths round-trip their positions, sort in order, and are distinct from any other path", async () => {
  await forAll(fc.tuple(sourceNumber, seq, seq, hash), ([number, one, other, blob]) => {
    const path = getChunkPath(number, one);
    expect(parseChunkPath(path)).toEqual({ sourceNumber: number, firstSeq: one });
    expect(path < getChunkPath(number, other)).toBe(one < other);
    for (const invalidPath of [`../${path}`, `${path}\n`, getBlobPath(blob)])
      expect(parseChunkPath(invalidPath)).toBeUndefined();
  });
});

test("a source's id is one token of a subject, and round-trips", async () => {
  await forAll(identifier, (id) => {
    expect(encodeSubjectToken(id)).toMatch(/^[^.*>\s]+$/);
    expect(decodeSubjectToken(encodeSubjectToken(id))).toBe(id);
  });
});

test("a broker's URL round-trips any user and password", async () => {
  const secret = anyText.filter((text) => text !== "" && text.isWellFormed());

  await forAll(fc.tuple(secret, secret, fc.integer({ min: 1, max: 65535 })), ([user, pass, port]) => {
    const nats = `nats://${encodeURIComponent(user)}:${encodeURIComponent(pass)}@127.0.0.1:${port}`;
    expect(parseNatsAddress({ nats })).toMatchObject({ servers: [`127.0.0.1:${port}`], login: { user, pass } });
  });
});

test("a rotation matrix round-trips its quaternion, or the opposite one, which is the same rotation", async () => {
  const part = fc.oneof(fc.integer({ min: -1000, max: 1000 }), fc.constant(0));

  await forAll(
    fc.tuple(part, part, part, part).filter((parts) => parts.some(Boolean)),
    (parts) => {
      const [w, x, y, z] = normalizeQuaternion(parts);
      const matrix = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
      ];
      const [a, b, c, d] = matrixToQuaternion(matrix.flat(), 0);
      expect(Math.abs(a * w + b * x + c * y + d * z)).toBeCloseTo(1, 12);
    },
  );
});

test("replay finds a difference between two values exactly when their JSON differs", async () => {
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(0, -0, 1, null, "0"),
      fc.array(tie("tree"), { maxLength: 1 }),
      fc.record({ a: fc.option(tie("tree"), { nil: undefined }), 0: tie("tree") }, { requiredKeys: [] }),
    ),
  }));

  const expectAgreement = ([one, other]) =>
    expect(findFirstDifference(one, other) === undefined).toBe(JSON.stringify(one) === JSON.stringify(other));
  await forAll(fc.tuple(tree, tree), expectAgreement, 3000);
});
