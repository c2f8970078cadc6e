import type { Command } from "commander";
import { serveMcpOverStdio } from "../../mcp/stdio.js";
import { createUrlOption } from "../options.js";

export function defineCommand(command: Command) {
  command.addOption(createUrlOption()).action(({ url }) => {
    serveMcpOverStdio(url, process.env.HOLDPOINT_TOKEN?.trim());
  });
}
