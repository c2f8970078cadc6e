import { expect, test } from "vitest";
import type { Event } from "../../../src/events/events.js";
import { type RefusalCode, refuse } from "../../../src/events/refusal.js";
import { ReferenceModel } from "../../../src/fuzz/checker/reference-model.js";
import { ReplyChecker } from "../../../src/fuzz/checker/reply-checker.js";
import { PLANNER } from "../../../src/fuzz/identities.js";

test.each([
  { recorded: 119, failed: 0, broken: [10] },
  { recorded: 119, failed: 1, broken: [] },
  { recorded: 120, failed: 0, broken: [] },
])("after $recorded refusals and $failed failed write, an unrecorded one breaks $broken", (testCase) => {
  const broken: number[] = [];
  const checker = new ReplyChecker(new ReferenceModel(), (promise) => broken.push(promise));
  const checkRefusal = (code: RefusalCode) =>
    checker.checkReply({ source: "arm", by: PLANNER, kind: "propose", answer: refuse(code, "No.") });

  for (let index = 0; index < testCase.recorded; index++) {
    checker.recordEvent({ type: "request_refused", by: PLANNER, refusal: { code: "busy" } } as Event);
    checkRefusal("busy");
  }
  if (testCase.failed) checkRefusal("log_unavailable");
  checkRefusal("busy");

  expect(broken).toEqual(testCase.broken);
});
