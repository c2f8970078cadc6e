import type { LogReader, NumberedSource } from "../log/log.js";

/** Maps a source number to an event's `seq`. */
type SourcePositions = Map<number, number>;

export function formatCursor(positions: SourcePositions): string {
  return Array.from(positions, ([number, seq]) => `${number}.${seq}`).join("_");
}

export function parseCursor(cursor: string): SourcePositions {
  return new Map(cursor.split("_").map((part) => part.split(".").map(Number) as [number, number]));
}

export async function getHeadPositions(log: LogReader, sources: NumberedSource[]): Promise<SourcePositions> {
  const entries = sources.map(async ({ id, number }) => [number, (await log.getHead(id))?.seq ?? 0] as const);
  return new Map(await Promise.all(entries));
}
