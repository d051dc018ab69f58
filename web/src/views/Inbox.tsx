import { Inbox as InboxIcon } from "lucide-preact";
import { requests } from "../state/sessions";
import { Empty, TopBar } from "./parts";
import { RequestCard } from "./RequestCard";

export function Inbox() {
  return (
    <>
      <TopBar>
        <h2>Inbox</h2>
      </TopBar>
      {requests.value.length ? (
        <div class="scroller">
          <div class="column">
            {requests.value.map((request) => (
              <RequestCard key={request.id} request={request} named />
            ))}
          </div>
        </div>
      ) : (
        <Empty icon={InboxIcon} title="No agent is waiting for you">
          <p>Approvals and questions from every session arrive here.</p>
        </Empty>
      )}
    </>
  );
}
