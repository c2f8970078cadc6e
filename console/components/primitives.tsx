import type { ComponentChildren, ComponentProps, RenderableProps } from "preact";
import type { StatusLabel } from "../format/labels.js";
import { formatCountdown } from "../format/numbers.js";
import { now } from "../state/cell.js";

const URGENT_THRESHOLD_S = 30;
const MAX_UNBROKEN_LENGTH = 16;

export function Chip({ status: [label, tone] }: { status: StatusLabel }) {
  return <span class={`chip ${tone}`}>{label}</span>;
}

export function UnattendedChip() {
  return <Chip status={["Unattended: scripts may act", "pending"]} />;
}

type CardProps = RenderableProps<{ title: string; aside?: ComponentChildren; variant?: string }>;

export function Card({ title, aside, variant = "", children }: CardProps) {
  return (
    <section class={`card ${variant}`}>
      <div class="card-head">
        <h2>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

export function ErrorMessage({ message }: { message: string | undefined }) {
  return message ? (
    <p class="error" role="alert">
      {message}
    </p>
  ) : null;
}

export function InputField({ label, ...attributes }: { label: string } & ComponentProps<"input">) {
  return (
    <label class="field">
      {label}
      <input type="text" {...attributes} />
    </label>
  );
}

export function TimeLeft({ expiresAt }: { expiresAt: number }) {
  const remainingS = expiresAt - now.value;
  const tone = remainingS < URGENT_THRESHOLD_S ? "urgent" : "muted";
  return <span class={`time-left small ${tone}`}>{formatCountdown(remainingS)} left</span>;
}

/** Marks user-supplied text, so that it cannot be mistaken for Holdpoint's. */
export function Quote({ by, children }: { by: string; children: string }) {
  return (
    <figure class="quote">
      <figcaption>{by}</figcaption>
      <blockquote dir="auto">{children}</blockquote>
    </figure>
  );
}

export function DescriptionList({ rows }: { rows: [string, ComponentChildren][] }) {
  return (
    <dl class="description-list">
      {rows
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{insertWordBreaks(name)}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** The first cell of each row is its heading. */
export function Table({ columns, rows }: { columns: string[]; rows: [string, ...ComponentChildren[]][] }) {
  return (
    <table>
      <thead>
        <tr>
          {columns.map((name) => (
            <th key={name} scope="col">
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(([name, ...cells]) => (
          <tr key={name}>
            <th scope="row">{insertWordBreaks(name)}</th>
            {cells.map((cell, column) => (
              <td key={columns[column + 1]}>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Allows a long identifier to wrap after underscores. */
function insertWordBreaks(name: string): ComponentChildren {
  return name.length > MAX_UNBROKEN_LENGTH ? name.split(/(?<=_)/).flatMap((part) => [part, <wbr key={part} />]) : name;
}

export function SegmentedControl<Value extends string>(props: {
  label: string;
  options: readonly Value[];
  value: Value | undefined;
  onChange(value: NoInfer<Value>): void;
}) {
  return (
    <fieldset class="segmented-control" aria-label={props.label}>
      {props.options.map((option) => (
        <button key={option} type="button" aria-pressed={option === props.value} onClick={() => props.onChange(option)}>
          {option}
        </button>
      ))}
    </fieldset>
  );
}
