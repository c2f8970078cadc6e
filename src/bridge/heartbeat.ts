import type { CancelTimer, Clock } from "../runner/clock.js";

const BUSY_INTERVAL_MS = 50;
const IDLE_INTERVAL_MS = 500;

/** The bridge's only periodic timer. */
export class Heartbeat {
  private timer: { intervalMs: number; cancel: CancelTimer } | undefined;
  private isStopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly onHeartbeat: (elapsedMs: number) => void,
  ) {}

  /** Sets the timer, unless it is already set with the same or a shorter interval. */
  schedule(isBusy: boolean): void {
    const intervalMs = isBusy ? BUSY_INTERVAL_MS : IDLE_INTERVAL_MS;
    if (this.isStopped || (this.timer && this.timer.intervalMs <= intervalMs)) return;

    this.timer?.cancel();
    const cancel = this.clock.setTimeout(intervalMs, () => {
      this.timer = undefined;
      this.onHeartbeat(intervalMs);
    });
    this.timer = { intervalMs, cancel };
  }

  stop(): void {
    this.isStopped = true;
    this.timer?.cancel();
  }
}
