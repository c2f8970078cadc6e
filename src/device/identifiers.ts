import { sha256 } from "../events/digest.js";
import { toIdentifier } from "../events/values.js";

export interface IdentifiedItems<Item> {
  kept: (Item & { id: string })[];
  dropped: number;
  truncated: boolean;
}

/**
 * Derives a distinct identifier from each name; an empty name stays empty. Where different names reduce to one
 * identifier, each that had to change gets a suffix from its own hash, so no id depends on the order of `names`.
 * A repetition of an id gets its index as a suffix.
 */
export function toDistinctIdentifiers(names: string[]): string[] {
  const namesById = Map.groupBy(new Set(names), toIdentifier);
  const ids = names.map((name) => {
    const id = toIdentifier(name);
    return id === name || namesById.get(id)?.length === 1 ? id : `${id.slice(0, 55)}.${sha256(name).slice(0, 8)}`;
  });

  const takenIds = new Set(ids);
  return ids.map((id, index) => {
    if (id === "" || ids.indexOf(id) === index) return id;
    let distinctId = id;
    for (let suffix = index; takenIds.has(distinctId); suffix++) distinctId = `${id.slice(0, 56)}.${suffix}`;
    takenIds.add(distinctId);
    return distinctId;
  });
}

/** Gives each item its entry of `ids`. Nameless items and every copy of a repeated id are dropped and counted. */
export function assignIdentifiers<Item extends { name: string }>(
  items: Item[],
  limit: number,
  ids = items.map(({ name }) => toIdentifier(name)),
): IdentifiedItems<Item> {
  const named = items.map((item, index) => ({ ...item, id: ids[index] as string }));

  const copies = new Map<string, number>();
  for (const { id } of named) copies.set(id, (copies.get(id) ?? 0) + 1);

  const valid = named.filter(({ id }) => id !== "" && copies.get(id) === 1);
  return { kept: valid.slice(0, limit), dropped: items.length - valid.length, truncated: valid.length > limit };
}
