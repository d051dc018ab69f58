import type { Account } from "../api/types";
import { allowance, useAccounts } from "../state/moves";
import { openSheet } from "../state/place";
import { age } from "../state/wording";
import { FormError } from "./parts";
import { Sheet } from "./Sheet";

export function Allowance({ account }: { account: Account }) {
  return <span class={`allowance${account.limited ? " limited" : ""}`}>{allowance(account)}</span>;
}

export function Accounts() {
  const accounts = useAccounts();
  return (
    <Sheet label="Accounts">
      <h2>Accounts</h2>
      {accounts instanceof Error ? (
        <FormError text={accounts.message} />
      ) : accounts?.length ? (
        <ul class="accounts">
          {accounts.map((account) => (
            <li key={`${account.host}/${account.agent}`}>
              <b>{account.host ? `${account.host}: ${account.agent}` : account.agent}</b>
              <Allowance account={account} />
              <span class="age">told {age(account.seen)} ago</span>
            </li>
          ))}
        </ul>
      ) : (
        <p>{accounts ? "No account has told its quota yet." : "Asking…"}</p>
      )}
      <div class="choices">
        <button type="button" class="button" onClick={() => openSheet(null)}>
          Close
        </button>
      </div>
    </Sheet>
  );
}
