import type { ComponentChildren } from "preact";

interface Props {
  onCancel: () => void;
  /** Without it, the main button submits its form. */
  onClick?: () => unknown;
  /** What it acts on, if it cannot be undone. */
  guard?: string;
  danger?: boolean;
  disabled?: boolean;
  autofocus?: boolean;
  children: ComponentChildren;
}

/** The last row of a form: Cancel, and the button that does it. */
export function Choices({ onCancel, guard, danger, children, ...main }: Props) {
  return (
    <div class="choices">
      <button type="button" class="button" onClick={onCancel}>
        Cancel
      </button>
      <button
        type={main.onClick ? "button" : "submit"}
        class={`button ${danger ? "danger" : "primary"}`}
        data-guard={guard}
        {...main}
      >
        {children}
      </button>
    </div>
  );
}

/** In place of a button that would be refused again. */
export function LookAgain({ onDone }: { onDone: () => void }) {
  return (
    <Choices onCancel={onDone} onClick={onDone}>
      Look again
    </Choices>
  );
}
