import type { Event } from "../../src/events/events.js";
import type { Report } from "../../src/protocol/runner-messages.js";

interface ReportSummary extends Pick<Report, "serial" | "epoch" | "order_id"> {
  /** The order whose slices the report contains. */
  movedOrderId: number | undefined;
}

/**
 * Compares the reports of one source's runners with its log. The log alone cannot show a
 * runner that obeyed an owner whose commits were fenced out, since nothing of that would be in it.
 */
export class ReportAuditor {
  private readonly runners = new Map<string, ReportSummary[]>();

  recordReport({ runner, serial, epoch, order_id, progress }: Report): void {
    // A runner that refuses an order because of a stop reports that, and has not moved.
    const movedOrderId = progress?.items.some(({ kind }) => kind === "slice") ? progress.order_id : undefined;
    this.runners.getOrInsert(runner, []).push({ serial, epoch, order_id, movedOrderId });
  }

  /** Returns the number of reported motions, and every inconsistency. */
  auditAgainstLog(events: readonly Event[]): { motions: number; findings: string[] } {
    const epochs = listEpochs(events);
    const runnerByOrder = new Map<number, string>();
    const findings = new Set<string>();

    for (const [runner, summaries] of this.runners) {
      let maxEpoch = 0;

      for (const { epoch, order_id, movedOrderId } of summaries.toSorted((a, b) => a.serial - b.serial)) {
        if (epoch < maxEpoch) findings.add(`A runner went back from epoch ${maxEpoch} to ${epoch}.`);
        maxEpoch = Math.max(maxEpoch, epoch);
        if (epochs[order_id] !== epoch)
          findings.add(`Order ${order_id} was obeyed in epoch ${epoch}, and the log disagrees.`);
        if (movedOrderId === undefined) continue;

        const type = events[movedOrderId - 1]?.type;
        if (type !== "move_started" && type !== "runner_attached")
          findings.add(`Order ${movedOrderId} moved, unrecorded.`);
        if (epochs[movedOrderId] !== epoch) findings.add(`Order ${movedOrderId} went on moving in epoch ${epoch}.`);
        if ((runnerByOrder.get(movedOrderId) ?? runner) !== runner)
          findings.add(`Order ${movedOrderId} was run by two runners.`);
        runnerByOrder.set(movedOrderId, runner);
      }
    }
    return { motions: runnerByOrder.size, findings: [...findings] };
  }
}

/** The epoch in which each event was written, by its sequence. */
function listEpochs(events: readonly Event[]): number[] {
  const epochs = [0];
  for (const { type, seq } of events) {
    epochs.push(type === "source_started" || type === "source_interrupted" ? seq : (epochs.at(-1) as number));
  }
  return epochs;
}
