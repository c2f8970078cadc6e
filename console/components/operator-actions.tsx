import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { OperatorClient } from "../../src/client/operator-client.js";
import type { Observation } from "../../src/protocol/observation.js";
import type { SourceStatus } from "../../src/protocol/replies.js";
import { connection } from "../state/connection.js";
import { useAction } from "../state/hooks.js";
import { isApprover } from "../state/session.js";
import { Card, ErrorMessage, InputField, SegmentedControl } from "./primitives.js";

export function OperatorActions({ status, entities }: { status: SourceStatus; entities: Observation["entities"] }) {
  const source = status.id;
  const tools = entities.filter(({ kind }) => kind === "tool_offset").map(({ id }) => id);
  const joints = entities.map(({ id }) => id).filter((id) => !tools.includes(id));
  const isArm = status.capability === "control" && joints.length > 0;

  const proposeRecovery = async (client: OperatorClient) => {
    const { proposal } = await client.recover({ source });
    location.hash = `#/inbox/${proposal?.proposal_id}`;
  };

  return (
    <Card title="Actions" aside={!isApprover.value && <span class="muted small">A viewer can only stop</span>}>
      <ActionForm
        name="Stop this source"
        allowViewers
        successMessage="Stop sent."
        onSubmit={(client, form) => client.stop({ source, reason: String(form.get("reason")).trim() || undefined })}
      >
        <InputField label="Why (optional)" name="reason" maxLength={500} />
      </ActionForm>

      {tools.map((tool) => (
        <ActionForm
          key={tool}
          name={`Change ${tool}`}
          successMessage="The tool is changed."
          onSubmit={(client) => client.changeTool({ source, tool })}
        >
          <p>Fits a new tool. Its wear and offset return to zero, and waiting proposals go stale.</p>
        </ActionForm>
      ))}
      {isArm && (
        <ActionForm name="Recover" onSubmit={proposeRecovery}>
          <p>When the machine is outside its envelope, proposes a slow move back. Someone else must approve it.</p>
        </ActionForm>
      )}
      {isArm && <DisturbanceForm source={source} joints={joints} />}

      <ActionForm
        name="Reset the episode"
        successMessage="A new episode has begun."
        onSubmit={(client) => client.reset({ source })}
      >
        <p>Puts the simulation back in its starting state. Waiting proposals go stale.</p>
      </ActionForm>
    </Card>
  );
}

interface ActionFormProps {
  name: string;
  successMessage?: string;
  allowViewers?: boolean;
  onSubmit(client: OperatorClient, form: FormData): Promise<unknown>;
  children: ComponentChildren;
}

function ActionForm({ name, successMessage, allowViewers, onSubmit, children }: ActionFormProps) {
  const action = useAction();
  const isAllowed = allowViewers || (isApprover.value && connection.value === "live");

  const handleSubmit = (event: SubmitEvent) => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    void action.runAction((client) => onSubmit(client, form), successMessage);
  };

  return (
    <details class="action">
      <summary>{name}</summary>
      <form onSubmit={handleSubmit}>
        {children}
        <button type="submit" disabled={action.busy || !isAllowed}>
          {name}
        </button>
        <ErrorMessage message={action.error} />
        <output>{action.successMessage}</output>
      </form>
    </details>
  );
}

function DisturbanceForm({ source, joints }: { source: string; joints: string[] }) {
  const [kind, setKind] = useState<"push" | "payload" | "torque">("push");

  const sendDisturbance = (client: OperatorClient, form: FormData) => {
    const getNumber = (name: string) => Number(form.get(name));
    if (kind === "payload") return client.disturb({ source, payload_kg: getNumber("payload_kg") });

    const timing = { source, after_s: getNumber("after_s"), duration_s: getNumber("duration_s") };
    if (kind === "torque")
      return client.disturb({ ...timing, joint: String(form.get("joint")), torque: getNumber("torque") });
    return client.disturb({ ...timing, force: [getNumber("x"), getNumber("y"), getNumber("z")] });
  };

  return (
    <ActionForm name="Disturb" successMessage="It is set, for this move or else the next." onSubmit={sendDisturbance}>
      <p>Loads the real machine in a way that no preview knows of, to rehearse an incident.</p>
      <SegmentedControl label="Kind of load" options={["push", "payload", "torque"]} value={kind} onChange={setKind} />

      <div class="fields" key={kind}>
        {kind === "payload" && <NumberField name="payload_kg" label="On the tool (kg)" initial={1} />}
        {kind === "push" &&
          ["x", "y", "z"].map((axis) => (
            <NumberField key={axis} name={axis} label={`${axis} (N)`} initial={axis === "z" ? -20 : 0} />
          ))}
        {kind === "torque" && (
          <label class="field">
            Joint
            <select name="joint">
              {joints.map((joint) => (
                <option key={joint}>{joint}</option>
              ))}
            </select>
          </label>
        )}
        {kind === "torque" && <NumberField name="torque" label="N·m, or N" initial={10} />}
      </div>
      {kind !== "payload" && (
        <div class="fields">
          <NumberField name="after_s" label="After (s)" initial={0.3} />
          <NumberField name="duration_s" label="For (s)" initial={0.3} />
        </div>
      )}
    </ActionForm>
  );
}

function NumberField({ name, label, initial }: { name: string; label: string; initial: number }) {
  return <InputField label={label} type="number" name={name} step="any" required defaultValue={String(initial)} />;
}
