import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, describe, expect, test } from "vitest";
import { expectAccessible, expectVisible, getButton, openPage, openSignedInPage } from "../support/browser.js";
import { buildArmEnvelope, buildArmSource, buildJointMove, writeCell } from "../support/cells.js";
import { createTempDirectory } from "../support/cleanup.js";
import { ROOT, runCli, spawnCli } from "../support/cli.js";
import { runMove, type Server, startServer } from "../support/server.js";
import { buildOffsetCommand, buildToolSource } from "../support/sources.js";

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
const PHONE = { viewport: { width: 375, height: 740 } };
const POLL_OPTIONS = { timeout: 30_000 };

let server: Server;

beforeAll(async () => {
  const model = join(createTempDirectory(), "odd.xml");
  const name = MARKUP.replace(/[<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
  writeFileSync(model, readFileSync(join(ROOT, "models/arm2.xml"), "utf8").replace('model="arm2"', `model="${name}"`));

  const cell = writeCell({
    arm: buildArmSource({ model }),
    pair: buildArmSource({ adapter: "builtin", approvals: 2 }),
    mill: buildToolSource(),
  });
  server = await startServer({ cell });
});

afterEach(async () => {
  for (const { proposal_id } of (await server.ana.pending()).pending) await server.ana.decline({ proposal_id });
  for (const { id, stopped } of (await server.ana.status()).sources)
    if (stopped) await server.ana.clear({ source: id });
});

async function submitProposal(args: object, source = "arm") {
  return (await server.ben.propose({ source, ...args })).proposal.proposal_id;
}

const openPageAsAna = (screen?: string, options?: object) =>
  openSignedInPage(server.url, server.tokens.ana, screen, options);

describe("signing in", () => {
  test("takes a person's token, persists across a reload, and hides the cookie from scripts", async () => {
    const page = await openPage(server.url);
    const submitToken = async (token: string) => {
      await page.getByLabel("Your token").fill(token);
      await page.keyboard.press("Enter");
    };

    await submitToken("hp_wrong");
    await expectVisible(page, "That token is unknown");
    await submitToken(server.tokens.agent);
    await expectVisible(page, "The console is for people");
    await expectAccessible(page);

    await submitToken(server.tokens.ana);
    await expectVisible(page, "person:ana");
    await page.reload();
    await expectVisible(page, "Nothing is waiting");
    expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);
    expect(await page.evaluate("JSON.stringify(localStorage)")).not.toContain(server.tokens.ana);

    await getButton(page, "Sign out").click();
    await expectVisible(page, "Sign in to Holdpoint");
  });

  test("by the command line's link works once, and ends when the person is revoked", async () => {
    const link = (await server.runCommand(["console"], await server.createToken("person:temp"))).stdout.trim();
    const page = await openPage(link);
    await expectVisible(page, "person:temp");
    expect(page.url()).not.toContain("sign-in");
    await expectVisible(await openPage(link), "That link has been used");

    await runCli(["token", "revoke", "person:temp", "--data", server.data]);
    await expectVisible(page, "Your session has ended");
  });
});

describe("the inbox", () => {
  test("shows a new proposal as text, 3D and plots, and approving it runs it", async () => {
    const page = await openPageAsAna("inbox", { webgl: true });
    await expectVisible(page, "Nothing is waiting");
    const id = await submitProposal(buildJointMove(-0.5, { reason: "Clear the bench" }));

    await page.getByRole("row", { name: /joint_1 0\srad 0° −0.5\srad −28.6°/ }).waitFor();
    await expectVisible(page.getByRole("figure", { name: "Their reason, unverified" }), "Clear the bench");
    const { digest, preview } = await server.ana.show(id);
    await expectVisible(page, digest);
    expect(preview.margins[0]).toMatchObject({ code: "workspace", part: "ee_x" });
    expect(await page.locator(".plot strong").first().textContent()).toBe("ee_x in the workspace");

    await getButton(page, "side").waitFor();
    const captureViewport = async () =>
      (await page.getByRole("img", { name: "The machine in 3D" }).screenshot()).toString("base64");
    const atStart = await captureViewport();
    await page.getByRole("slider").press("End");
    await expect.poll(captureViewport, POLL_OPTIONS).not.toBe(atStart);
    await expectAccessible(page);

    const [request] = await Promise.all([page.waitForRequest("**/v1/approve"), getButton(page, "Approve").click()]);
    expect(request.postDataJSON()).toEqual({ proposal_id: id, digest });
    await expectVisible(page, "The machine came to rest at the target.");
    expect(await server.ana.show(id)).toMatchObject({ state: "verified", approvals: [{ by: "person:ana" }] });
  });

  test("declines with a note by keyboard alone, on a dark phone with no WebGL, and markup stays text", async () => {
    const id = await submitProposal(buildJointMove(0.2, { reason: MARKUP }));
    const page = await openPageAsAna("inbox", { ...PHONE, colorScheme: "dark" });
    const tabTo = async (selector: string) => {
      await page.locator(selector).waitFor();
      while ((await page.locator(`${selector}:focus`).count()) === 0) await page.keyboard.press("Tab");
    };

    await tabTo(`a[href$="${id}"]`);
    await expectAccessible(page);
    await page.keyboard.press("Enter");
    await expectVisible(page, "this browser has no WebGL");
    await page.getByRole("img", { name: /joint_1 speed reaches/ }).waitFor();
    expect(await page.locator("blockquote").textContent()).toBe(MARKUP);
    await expectAccessible(page);

    await tabTo("input[type=text]");
    await page.keyboard.type(MARKUP);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await expectVisible(page.getByRole("figure", { name: "Note from person:ana" }), MARKUP);
    expect(await server.ana.show(id)).toMatchObject({ code: "declined", note: MARKUP });

    for (const [screen, text] of [
      ["history", "<b>bold</b>"],
      ["sources/arm", "_img_src_x_onerror__document.title_1___b_bold__b_"],
    ]) {
      await page.goto(`${server.url}/#/${screen}`);
      await expectVisible(page, text);
      expect(await page.locator("main img, main b").count()).toBe(0);
      await expectAccessible(page);
    }
  });

  test("needs two different people where the source has approvals: 2", async () => {
    const id = await submitProposal(buildJointMove(0.1), "pair");
    const first = await openPageAsAna(`inbox/${id}`);
    await getButton(first, "Approve").click();
    await expectVisible(first, "You have approved. A second person must too.");
    expect(await getButton(first, "Approve").isDisabled()).toBe(true);
    expect((await server.ana.show(id)).state).toBe("proposed");

    const second = await openSignedInPage(server.url, await server.createToken("person:cy"), `inbox/${id}`);
    await expectVisible(second, "1 of 2 approvals");
    await getButton(second, "Approve").click();
    await expectVisible(first, "The machine came to rest at the target.");
  });

  test("never puts another proposal under the pointer", async () => {
    const [first, second] = [await submitProposal(buildJointMove(0.1)), await submitProposal(buildJointMove(0.2))];
    const page = await openPageAsAna();
    await expectVisible(page, first);
    const row = page.locator(`a[href$="${second}"]`);
    await row.hover();
    const [rowBox, approveBox] = [await row.boundingBox(), await getButton(page, "Approve").boundingBox()];

    await server.ana.decline({ proposal_id: first });
    await expectVisible(page, "Refused: declined");
    expect(await row.boundingBox()).toEqual(rowBox);
    expect(await getButton(page, "Approve").count()).toBe(0);

    await page.mouse.dblclick(approveBox.x + 10, approveBox.y + 10);
    expect((await server.ana.show(second)).state).toBe("proposed");
  });
});

test("a viewer cannot approve or clear, but stops everything with one key", async () => {
  const id = await submitProposal(buildJointMove(0.1));
  const page = await openSignedInPage(server.url, server.tokens.viewer, `inbox/${id}`);
  await expectVisible(page, "You are a viewer");
  expect([await getButton(page, "Approve").isDisabled(), await getButton(page, "Decline").isDisabled()]).toEqual([
    true,
    true,
  ]);

  await page.keyboard.press("Escape");
  await expectVisible(page, /arm, pair, mill are held. Stopped by person:vic/);
  await expectVisible(page, "Only an approver can clear it.");
  await expectAccessible(page);

  await getButton(await openPageAsAna(), "Clear 3 stops").click();
  await page.getByText("are held").waitFor({ state: "detached" });
  await expect
    .poll(async () => (await server.ana.status()).sources.some(({ stopped }) => stopped), POLL_OPTIONS)
    .toBe(false);
});

test("a source without geometry has trends, and its offsets and tool changes are made from the page", async () => {
  const id = await submitProposal(buildOffsetCommand(3), "mill");
  const page = await openPageAsAna(`inbox/${id}`);
  await page.getByRole("row", { name: /tool_1 0\sµm 3\sµm/ }).waitFor();
  await getButton(page, "Approve").click();
  await page.getByRole("heading", { name: "Verified" }).waitFor();

  await page.getByRole("link", { name: "mill", exact: true }).click();
  await page.getByRole("img", { name: "tool_age over time" }).waitFor();
  await page.locator("summary", { hasText: "Change tool_1" }).click();
  await getButton(page, "Change tool_1").click();
  await page.getByRole("row", { name: /tool_1 offset 0\sµm/ }).waitFor();
  await expectAccessible(page);
});

test("an incident is found in the history, marked, downloaded, and opened read-only from its bundle", async () => {
  await server.ana.reset({ source: "arm" });
  const page = await openPageAsAna("sources/arm");
  await page.locator("summary", { hasText: "Disturb" }).click();
  await getButton(page, "Disturb").click();
  await expectVisible(page, "It is set");
  await page.getByRole("heading", { name: "Trends" }).waitFor();
  const { proposal_id, violation } = await runMove(server, buildJointMove(-1, { source: "arm" }));
  const violationLabel = new RegExp(`^Limit broken: ${violation.part} .* at ${violation.after_s}\\ss$`);
  await expectVisible(page, /arm is held. Stopped by monitor/);

  await page.getByRole("link", { name: "What happened" }).click();
  await page.getByLabel("Search").fill(`stopped (${violation.code})`);
  await expect.poll(() => page.locator(".entry").count(), POLL_OPTIONS).toBe(1);
  await page.getByRole("link", { name: `Open ${proposal_id}` }).click();
  await getButton(page, violationLabel).waitFor();
  await expectVisible(page, /Disturbed from 0.3\ss by a force of \[0, 0, -20\] N/);
  expect(Number(await page.getByRole("slider").inputValue())).toBeCloseTo(violation.after_s);
  expect(await page.locator(".plot").first().getAttribute("class")).toBe("plot violated");
  await expectAccessible(page);

  const bundle = join(createTempDirectory(), "incident.zip");
  const [download] = await Promise.all([page.waitForEvent("download"), getButton(page, "Download bundle").click()]);
  await download.saveAs(bundle);
  expect(JSON.parse((await runCli(["replay", bundle, "--json"])).stdout).outcome).toBe("match");

  const [link] = await spawnCli(["replay", bundle, "--view"]).waitForOutput(/http\S+(?=\n)/);
  const recording = await openPage(link);
  await getButton(recording, violationLabel).waitFor();
  await expectVisible(recording, "Recording, read-only");
  expect(await recording.getByRole("button", { name: /STOP|Approve|Clear/ }).count()).toBe(0);
  await recording.getByRole("link", { name: "History", exact: true }).click();
  await expectVisible(recording, "person:ana set a disturbance");
});

test("a move that its dry run refused opens from the history, at the time of the violation", async () => {
  await server.ana.reset({ source: "arm" });
  const { refusal } = await submitProposal(buildJointMove(1.2, { reason: MARKUP })).catch((error) => error);
  const page = await openPageAsAna("history");
  await page
    .getByRole("link", { name: /^Open the dry run/ })
    .first()
    .click();

  await expectVisible(page, refusal.message);
  await expectVisible(page, "person:ben asked on arm");
  await expectVisible(page.getByRole("figure", { name: "What they sent, unverified" }), "<b>bold</b>");
  await getButton(page, /^Limit broken/).waitFor();
  expect(Number(await page.getByRole("slider").inputValue())).toBeCloseTo(refusal.after_s);
  await expectAccessible(page);
});

test("a preview that could not be fetched is fetched again", async () => {
  const id = await submitProposal(buildJointMove(0.1));
  const page = await openPageAsAna("history");
  await page.route(/\/trace\?/, (route) => route.abort(), { times: 1 });
  await Promise.all([
    page.waitForEvent("requestfailed", (request) => request.url().includes("/trace")),
    page.goto(`${server.url}/#/inbox/${id}`),
  ]);
  await page.getByRole("slider").waitFor();
});

test("a page reports a lost connection, reconnects after the restart, and stops a move halfway", async () => {
  const slow = { pos_min: -1.5, pos_max: 1.5, vel_max: 0.05, force_max: 10 };
  const cell = writeCell({
    arm: buildArmSource({ envelope: buildArmEnvelope({ targets: { joint_1: slow, joint_2: slow } }) }),
  });
  const before = await startServer({ cell, pace: 1 });
  const { proposal } = await before.ben.propose(buildJointMove(-1));
  const page = await openSignedInPage(before.url, before.tokens.ana);
  await getButton(page, "Approve").click({ trial: true });

  await before.kill("SIGTERM");
  await expectVisible(page, "Connection lost.");
  expect(await getButton(page, "Approve").isDisabled()).toBe(true);

  const after = await startServer({ cell, pace: 1, data: before.data, args: ["--port", new URL(before.url).port] });
  await getButton(page, "Approve").click();
  const getPosition = async () => (await after.ana.observe()).entities[0].pos;
  await expect.poll(getPosition, POLL_OPTIONS).toBeLessThan(-0.0005);

  await getButton(page, /^STOP/).click();
  await expectVisible(page, /arm is held. Stopped by person:ana/);
  await getButton(page, /^Stopped at/).waitFor();
  expect((await after.ana.show(proposal.proposal_id)).state).toBe("stopped");
  expect(await getPosition()).toBeGreaterThan(-0.9);

  after.child.kill("SIGSTOP");
  await expectVisible(page, "Connection lost.");
  after.child.kill("SIGCONT");
  await page.getByText("Connection lost.").waitFor({ state: "detached" });
});
