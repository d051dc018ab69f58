import { useState } from "preact/hooks";
import { pair, pairingProblem } from "../api/pairing";
import { type Loss, loss } from "../api/token";
import { unsentTexts } from "../state/draft";
import { Sentence, submitting, useFocused } from "./parts";

const LOSSES: Record<Loss, string> = {
  revoked: "This device was revoked on byre's machine. What this browser had kept, drafts included, has been erased.",
  exposed: "byre's port was left free, as after a reboot, so another program may have seen this browser's key.",
};

export function Pairing() {
  const [code, setCode] = useState("");
  const unsent = unsentTexts();
  return (
    <form class="empty pairing" onSubmit={submitting(() => pair(code))}>
      <img src="/icon.svg" alt="" width={48} height={48} />
      <h2>Pair this browser</h2>
      {loss.value && (
        <p role="status">
          <b>{LOSSES[loss.value]}</b>
        </p>
      )}
      <p>
        On the machine that has your agents, run <code>byre web</code>. For a browser elsewhere, run{" "}
        <code>byre device pair</code> there, then scan its code or type it here.
      </p>
      <input
        ref={useFocused()}
        aria-label="Pairing code"
        placeholder="XXXXX-XXXXX"
        autocomplete="one-time-code"
        autocapitalize="characters"
        spellcheck={false}
        required
        value={code}
        onInput={(event) => setCode(event.currentTarget.value)}
      />
      <button type="submit" class="button primary">
        Pair
      </button>
      <p class="complaint" role="alert">
        <Sentence text={pairingProblem.value} />
      </p>
      {unsent.length > 0 && (
        <label class="unsent">
          You had not sent this yet
          <textarea readOnly rows={4} value={unsent.join("\n\n")} />
        </label>
      )}
    </form>
  );
}
