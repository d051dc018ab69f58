import { useState } from "preact/hooks";
import { pair, pairingProblem } from "../api/pairing";
import { Sentence, submitting, useFocused } from "./parts";

export function Pairing() {
  const [code, setCode] = useState("");
  return (
    <form class="empty pairing" onSubmit={submitting(() => pair(code))}>
      <img src="/icon.svg" alt="" width={48} height={48} />
      <h2>Pair this browser</h2>
      <p>
        Run <code>byre device pair</code> on the machine that has your agents, then scan its code or type it here.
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
    </form>
  );
}
