import type { CellSource } from "../cell/cell.js";
import { RunnerHost } from "../cluster/runner-host.js";
import type { NatsAddress } from "../nats/address.js";
import { assertCanSubscribe, disconnect } from "../nats/connection.js";
import { subscribeJson } from "../nats/messages.js";
import { Outbox } from "../nats/outbox.js";
import { failOverOnSilence } from "../nats/server-failover.js";
import { SUBJECTS } from "../nats/subjects.js";
import { systemClock } from "../runner/clock.js";
import { connectService } from "./broker.js";
import { createRunnerThreads, type SourceRunner } from "./runner-thread.js";
import type { ProcessLog } from "./running-cell.js";
import { describeOutdatedLayout, packModel, validateOpenedModel } from "./source-models.js";

/** Hosts the runners of `sources` over core NATS. Disposal holds any moving machine and notifies its owner. */
export async function openAdapters(sources: readonly CellSource[], address: NatsAddress, onError: ProcessLog) {
  await using startup = new AsyncDisposableStack();
  const runners = startup.use(createRunnerThreads(sources));
  const connection = startup.adopt(await connectService(address, "holdpoint adapter", onError), disconnect);
  const outbox = new Outbox(connection, (message) => onError({}, message));
  startup.defer(() => outbox.flush());

  const subjects = sources.map(({ id }) => SUBJECTS.orders(id));
  await assertCanSubscribe(connection, subjects);
  const models = await Promise.all(runners.map((runner) => openRunner(runner, onError)));

  const hosts = runners.map(({ source, thread }) => {
    const host = new RunnerHost(
      thread,
      (message) => {
        if (message.type === "gone") onError({ source: source.id }, `The runner ended: ${message.cause}.`);
        outbox.send(SUBJECTS.reports(source.id), message);
      },
      systemClock,
    );
    subscribeJson(connection, SUBJECTS.orders(source.id), (message) => host.receive(message));
    return host;
  });
  void failOverOnSilence(connection);
  startup.defer(async () => void (await Promise.all(hosts.map((host) => host.close()))));
  return Object.assign(startup.move(), { sources: models });
}

/** A respawned runner rereads the model files. If they have changed, the owner rejects their hash. */
async function openRunner({ source, thread }: SourceRunner, onError: ProcessLog) {
  const { description } = await validateOpenedModel(source, thread.open(await packModel(source), source.envelope));
  const warning = describeOutdatedLayout(description);
  if (warning) onError({ source: source.id }, warning);
  thread.reloadModel = () => packModel(source);
  return { id: source.id, model_id: description.model_id, model_sha256: description.model_sha256 };
}
