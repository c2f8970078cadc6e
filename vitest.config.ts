import { join } from "node:path";
import { defineConfig } from "vitest/config";

/**
 * Unit, integration and property tests run on the source and a simulated clock. End-to-end tests run the build. Two
 * files run at a time: with more, a server that lacks CPU time holds its machine, and fails a test that expects a move.
 */
export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      {
        test: {
          name: "unit",
          include: ["tests/unit/**/*.test.ts"],
          isolate: false,
          testTimeout: 240_000,
          hookTimeout: 120_000,
        },
      },
      {
        test: {
          name: "integration",
          include: ["tests/{integration,property}/**/*.test.ts"],
          isolate: false,
          testTimeout: 240_000,
          hookTimeout: 120_000,
        },
      },
      {
        test: {
          name: "e2e",
          include: ["tests/e2e/**/*.test.ts"],
          sequence: { groupOrder: 1 },
          env: { NODE_COMPILE_CACHE: join(import.meta.dirname, "node_modules/.cache/node") },
          testTimeout: 120_000,
          hookTimeout: 300_000,
        },
      },
    ],
  },
});
