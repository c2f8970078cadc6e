import type { Command } from "commander";
import { readCell } from "../../cell/cell.js";
import { describeFindings, describeParts } from "../../init/findings.js";
import { summarizeSource } from "../../init/source-summary.js";
import { describeUncheckedGeometry } from "../../init/unchecked-geometry.js";
import { createJsonOption } from "../options.js";
import { printResult } from "../terminal/output.js";

type SourceSummary = Awaited<ReturnType<typeof summarizeSource>>;

export function defineCommand(command: Command) {
  command.argument("<cell>", "a cell file").addOption(createJsonOption()).action(checkCell);
}

export async function checkCell(path: string, options: { json?: boolean }) {
  const cell = readCell(path);
  const sources = await Array.fromAsync(cell.sources, summarizeSource);

  printResult(options, { ok: true, org_id: cell.org, sources }, () => [
    `${path} is valid.`,
    ...sources.flatMap((source) => [
      `  ${source.id}: ${source.model_id} on ${source.adapter}, ${source.capability}; ` +
        `targets: ${source.targets.join(", ") || "none"}; tracked points: ${source.points.join(", ") || "none"}`,
      ...[...describeParts(source), ...(source.findings ? describeModelFindings(source.findings) : [])].map(
        (line) => `    ${line}`,
      ),
      ...describeFiles(source).map((line) => `    ${line}`),
      ...(source.layout_warning ? [`    Warning: ${source.layout_warning}`] : []),
    ]),
  ]);
}

function describeFiles({ stored_files, omitted_files }: SourceSummary): string[] {
  const stored = stored_files.map(({ path }) => path).join(", ");
  const omitted = omitted_files.map(({ file, reason }) => `${file} (${reason})`).join(", ");
  return [
    ...(stored ? [`Stored in the log and in bundles: ${stored}`] : []),
    ...(omitted ? [`Not stored: ${omitted}`] : []),
  ];
}

function describeModelFindings(findings: NonNullable<SourceSummary["findings"]>): string[] {
  const pairs = findings.missing_pairs.map((pair) => `[${pair.join(", ")}]`).join(", ");
  return [
    // `exempt_pairs` lists the cell's exclusions, with all the others.
    ...describeFindings({ ...findings, excluded: [] }),
    ...describeUncheckedGeometry(findings),
    ...(pairs ? [`Warning: these objects cannot be picked up until \`contacts.allowed\` lists: ${pairs}`] : []),
  ];
}
