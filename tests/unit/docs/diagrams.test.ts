import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { AnyStateMachine } from "xstate";
import { Lifecycle, listTransitions } from "../../../src/machines/lifecycle.js";
import { proposalMachine } from "../../../src/machines/proposal-machine.js";
import { sourceMachine } from "../../../src/machines/source-machine.js";

const PAGE = join(import.meta.dirname, "../../../docs/architecture.md");

const toMermaidId = (state: string) => state.replaceAll(".", "_");

function renderDiagram(machine: AnyStateMachine): string {
  const transitions = listTransitions(machine);
  const states = [...new Set(transitions.flatMap(({ from, to }) => [from, to]))];
  const arrows = Map.groupBy(transitions, ({ from, to }) => `${toMermaidId(from)} --> ${toMermaidId(to)}`);

  return [
    "stateDiagram-v2",
    ...states.filter((state) => state.includes(".")).map((state) => `state "${state}" as ${toMermaidId(state)}`),
    `[*] --> ${toMermaidId(new Lifecycle(machine).state)}`,
    ...[...arrows].map(([arrow, group]) => `${arrow}: ${group.map(({ event }) => event).join(", ")}`),
    ...states.filter((state) => new Lifecycle(machine, state).ended).map((state) => `${toMermaidId(state)} --> [*]`),
  ].join("\n  ");
}

test("the state diagrams are those of the machines", async () => {
  let page = readFileSync(PAGE, "utf8");

  for (const machine of [proposalMachine, sourceMachine]) {
    const diagram = new RegExp(`(?<=### ${machine.id}\n\n\`\`\`mermaid\n)[^\`]*`);
    expect(page).toMatch(diagram);
    page = page.replace(diagram, `${renderDiagram(machine)}\n`);
  }
  await expect(page).toMatchFileSnapshot(PAGE);
});
