import type { Stop } from "./motion.js";

/** A replay looks this far ahead for the stops of one commit. It is below the count of stop ids that `SourceState` keeps. */
export const STOPS_PER_COMMIT = 32;

/** Copies only the `Stop` fields of an event or a latched stop. */
export function extractStop({ stop_id, by, code, message, violation, other_violations }: Stop): Stop {
  return { stop_id, by, code, message, violation, other_violations };
}

/** A motion holds at most once, so `order_id` identifies the stop that it raises. */
export function createOrderStop(order_id: number, by: "monitor" | "runner", code: Stop["code"], message: string): Stop {
  return { stop_id: formatOrderStopId(order_id), by, code, message };
}

/** True when the simulator failed in this order's motion, which then restored its last slice and removed its loads. */
export function isOrderFault(order_id: number, { stop_id, code }: Pick<Stop, "stop_id" | "code">): boolean {
  return code === "fault" && stop_id === formatOrderStopId(order_id);
}

function formatOrderStopId(order_id: number): string {
  return `stop_order_${order_id}`;
}
