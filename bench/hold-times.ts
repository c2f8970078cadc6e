/** Preloaded into a server. Prints the time at which each stop acknowledgement arrives from a runner. */
import { RunnerThread } from "../src/app/runner-thread.js";
import type { Report } from "../src/protocol/runner-messages.js";

const { listen } = RunnerThread.prototype;

RunnerThread.prototype.listen = function (onMessage, onLost) {
  const printHoldTime = (message: unknown) => {
    if ((message as Report).held) process.stdout.write(`${process.hrtime.bigint()}\n`);
    onMessage(message);
  };
  listen.call(this, printHoldTime, onLost);
};
