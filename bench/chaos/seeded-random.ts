import { sha256 } from "../../src/events/digest.js";

/** Process timing is not seeded, so a seed gives the same faults but not the same run. */
export class SeededRandom {
  private counter = 0;

  constructor(private readonly seed: string) {}

  nextNumber(low: number, high: number): number {
    const fraction = Number.parseInt(sha256(`${this.seed} ${this.counter++}`).slice(0, 12), 16) / 2 ** 48;
    return low + fraction * (high - low);
  }

  nextBoolean(probability: number): boolean {
    return this.nextNumber(0, 1) < probability;
  }

  pickItem<Item>(items: readonly Item[]): Item {
    return items[Math.floor(this.nextNumber(0, items.length))] as Item;
  }

  shuffleItems<Item>(items: readonly Item[]): Item[] {
    const keyed = items.map((item) => ({ item, key: this.nextNumber(0, 1) }));
    return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
  }
}
