import axe from "axe-core";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect } from "vitest";
import { launchChromium } from "../../bench/chromium.js";
import { OperatorClient } from "../../src/client/operator-client.js";
import { registerCleanup } from "./cleanup.js";

export interface PageOptions extends BrowserContextOptions {
  /** Off by default, because software WebGL is slow. */
  webgl?: boolean;
}

let browser: Browser;

beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

/** Opens `url` in a new browser context. The test fails on an uncaught error, CSP violation or remote request. */
export async function openPage(url: string, { webgl = false, ...options }: PageOptions = {}): Promise<Page> {
  const context = await browser.newContext({
    viewport: { width: 1360, height: 900 },
    reducedMotion: "reduce",
    ...options,
  });
  context.setDefaultTimeout(45_000);

  const errors: string[] = [];
  context.on("weberror", (error) => errors.push(String(error.error().stack)));
  context.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && errors.push(line.text()));
  context.on(
    "request",
    (request) => /^(blob:)?http:\/\/127\.0\.0\.1:/.test(request.url()) || errors.push(request.url()),
  );
  registerCleanup(async () => {
    await context.close();
    expect(errors).toEqual([]);
  });

  if (!webgl) await context.addInitScript(disableWebGl);
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

/** Signs in with a one-time link, then navigates to `screen`. */
export async function openSignedInPage(
  url: string,
  token: string,
  screen = "inbox",
  options: PageOptions = {},
): Promise<Page> {
  const link = await new OperatorClient({ url, token }).signInLink();
  const page = await openPage(`${link.url}/${screen}`, options);
  await page.getByRole("button", { name: /^STOP/ }).waitFor();
  return page;
}

export function getButton(page: Page | Locator, name: string | RegExp): Locator {
  return page.getByRole("button", { name, exact: true });
}

export function expectVisible(page: Page | Locator, text: string | RegExp): Promise<void> {
  return page.getByText(text).first().waitFor();
}

/** Asserts that axe reports no violation and that the page has no horizontal overflow. */
export async function expectAccessible(page: Page): Promise<void> {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>(
    "axe.run({ preload: false, resultTypes: ['violations'] })",
  );

  expect(violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(" ")}`)).toEqual([]);
  expect(await page.evaluate("document.documentElement.scrollWidth - innerWidth")).toBeLessThanOrEqual(0);
}

function disableWebGl() {
  const { getContext } = HTMLCanvasElement.prototype;
  HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
    return kind.startsWith("webgl") ? null : getContext.call(this, kind, ...rest);
  };
}
