import { existsSync } from "node:fs";
import type { Command } from "commander";
import { UsageError } from "../../app/usage-error.js";
import { describeFindings, describeParts, listParts } from "../../init/findings.js";
import { writeDerivedCell } from "../../init/write-cell.js";
import { appendValue } from "../options.js";
import { printLines, quoteShellArgument } from "../terminal/output.js";

type InitOptions = { out: string; modelFolder?: string[]; force?: boolean };

export function defineCommand(command: Command) {
  command
    .argument("<model>", "an MJCF or URDF file, or the name of a bundled model")
    .option("--out <cell>", "the file to write", "cell.yaml")
    .option("--model-folder <dir>", "another directory that the model may read; give it again for more", appendValue)
    .option("--force", "replace the file if it exists")
    .action(initCell);
}

export async function initCell(model: string, { out, modelFolder = [], force }: InitOptions) {
  if (existsSync(out) && !force) throw new UsageError(`${out} exists already. Choose another --out, or add --force.`);

  const { description, findings, homeDefect, envelope, warnings } = await writeDerivedCell(out, model, modelFolder);
  const allowedPairs = envelope.contacts?.allowed.map((pair) => `[${pair.join(", ")}]`).join(", ");
  const notes = [
    ...describeParts(listParts(description)),
    ...(homeDefect ? [`Starting pose: chosen here, because the model's own ${homeDefect}`] : []),
    ...(allowedPairs ? [`Allowed to touch: ${allowedPairs}`] : []),
    ...describeFindings(findings),
    ...warnings,
  ];
  printLines(
    `Wrote ${out} for ${description.model_id}.`,
    ...notes.map((note) => `  ${note}`),
    "Its limits are guesses, marked as such. Read them, then run:",
    `  holdpoint up ${quoteShellArgument(out)}`,
  );
}
