import { defineConfig } from "vitest/config";

/** `npm run test:clients` installs the clients and runs these tests. */
export default defineConfig({
  test: { include: ["tests/clients/*.test.ts"], testTimeout: 300_000, hookTimeout: 120_000 },
});
