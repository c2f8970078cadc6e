import { type RunOptions, spawnCli } from "./cli.js";

export const FAKE_TTY_FLAG = "--import=data:text/javascript,process.stdin.isTTY=process.stdout.isTTY=true";

/** Runs the CLI with a fake TTY, and writes `answers` to its confirmation prompts in order. */
export function runCliInteractively(args: string[], answers: string[], { env, cwd }: RunOptions = {}) {
  const { child, output, exited } = spawnCli(args, { cwd, env: { ...env, NODE_OPTIONS: FAKE_TTY_FLAG } });

  let answerCount = 0;
  child.stderr.on("data", () => {
    if (output.stderr.split("[y/N]").length - 1 <= answerCount) return;

    const answer = answers[answerCount++] ?? "";
    if (answerCount < answers.length) child.stdin.write(`${answer}\n`);
    else child.stdin.end(`${answer}\n`);
  });
  return exited;
}
