import { isAlias, isCollection, isNode, isPair, isScalar, type Node } from "yaml";

const MAX_VALUES = 1_000_000;
const MAX_ALIASES = 10_000;
const MAX_DEPTH = 64;

export const MAX_DEPTH_MESSAGE = `values are nested more than ${MAX_DEPTH} deep`;

type CreateError = (node: Node, message: string) => Error;

/**
 * Throws if `contents` is too large after alias expansion or has a duplicate map key. The parser's own checks
 * miss an alias bomb of empty lists, and take quadratic time for keys.
 */
export function assertWithinBounds(contents: Node, createError: CreateError): void {
  const anchorSizes = new Map<string, number>();
  let aliasCount = 0;

  const countExpandedValues = (node: unknown, depth: number): number => {
    if (isPair(node)) return countExpandedValues(node.key, depth) + countExpandedValues(node.value, depth);
    if (!isNode(node)) return 0;
    if (depth > MAX_DEPTH) throw createError(node, MAX_DEPTH_MESSAGE);

    if (isAlias(node)) {
      if (++aliasCount > MAX_ALIASES) throw createError(node, `there are more than ${MAX_ALIASES} aliases`);
      const size = anchorSizes.get(node.source);
      if (size === undefined) throw createError(node, "an alias must name an anchor whose value ends before it");
      return size;
    }

    if (node.anchor) anchorSizes.delete(node.anchor);
    const items: unknown[] = isCollection(node) ? node.items : [];
    assertUniqueKeys(items, createError);

    const size = items.reduce((sum: number, item) => sum + countExpandedValues(item, depth + 1), 1);
    if (size > MAX_VALUES) throw createError(node, `aliases expand to more than ${MAX_VALUES} values`);
    if (node.anchor) anchorSizes.set(node.anchor, size);
    return size;
  };
  countExpandedValues(contents, 0);
}

function assertUniqueKeys(items: unknown[], createError: CreateError): void {
  const seen = new Set<string>();

  for (const { key } of items.filter(isPair)) {
    if (!isScalar(key) || key.source === "<<") continue;
    if (seen.has(String(key.value))) throw createError(key, "Map keys must be unique");
    seen.add(String(key.value));
  }
}
