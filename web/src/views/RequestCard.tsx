import { Check, MessageCircleQuestionMark, SquareTerminal, TriangleAlert } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, type Takes } from "../api/http";
import type { Question, Request, Session } from "../api/types";
import { act, select, show } from "../state/actions";
import { type Answer, cardDraft, editCard } from "../state/answers";
import { attempt } from "../state/notices";
import { sessions, viewOnly } from "../state/sessions";
import { escaped, placeOf } from "../state/wording";
import { Detail } from "./Detail";
import { Age, submitting, useFocused } from "./parts";

type How = "approve" | "deny" | "answer";
type Settle = <H extends How>(how: H, params?: Omit<Takes<`requests.${H}`>, "request">) => Promise<void>;

/** "Bash: ls" above a detail that says "ls" is just "Bash". */
function titleOf({ summary, detail }: Request): string {
  const [, tool, subject] = summary.match(/^([^:]+): (.+?)…?$/) ?? [];
  return tool && subject && detail.replace(/\s+/g, " ").includes(subject) ? tool : summary;
}

export function RequestCard({ request, named = false }: { request: Request; named?: boolean }) {
  const session = sessions.value.get(request.session);
  const [settling, setSettling] = useState(false);
  if (!session) return null;
  const settle: Settle = async (how, params) => {
    setSettling(true);
    if (!(await attempt(call<`requests.${How}`>(`requests.${how}`, { request: request.id, ...params }))))
      setSettling(false);
  };
  const asks = request.kind === "question" && !request.needs_attach;
  // Nobody would hear a reason for these.
  const deny =
    request.trust || request.address || request.about ? (
      <button type="button" class="button" data-guard onClick={() => settle("deny")}>
        {request.trust ? "Do not trust" : request.about === "limit" ? "Dismiss" : "Deny"}
      </button>
    ) : (
      <button type="button" class="button" data-acts onClick={() => editCard(request.id, { denying: true })}>
        {asks ? "Decline…" : "Deny…"}
      </button>
    );
  return (
    <article class="request">
      <header>
        {asks ? <MessageCircleQuestionMark size={16} /> : <TriangleAlert size={16} />}
        {named && (
          <button type="button" class="link clipped" onClick={() => select(session)}>
            {session.name}
          </button>
        )}
        <span class="clipped">
          {named
            ? `${session.agent} in ${placeOf(session)}`
            : asks
              ? request.about === "limit"
                ? "Usage limit"
                : "Question"
              : request.trust
                ? "Trust"
                : request.address
                  ? "Sandbox"
                  : "Needs you"}
        </span>
        <Age since={request.created} />
      </header>
      <fieldset disabled={settling || viewOnly.value}>
        {!asks && <h3>{escaped(titleOf(request))}</h3>}
        {request.about === "limit" ? (
          <p class="grants">{request.detail}</p>
        ) : (
          request.detail && <Detail text={request.detail.trim()} />
        )}
        {request.always && <p class="grants">“Always” allows {escaped(request.grants)}.</p>}
        {request.needs_attach ? (
          <Attach session={session} />
        ) : cardDraft(request.id).denying ? (
          <Denial request={request.id} settle={settle} />
        ) : asks ? (
          <Answers request={request} settle={settle} deny={deny} />
        ) : (
          <div class="choices">
            <button type="button" class="button primary" data-guard onClick={() => settle("approve")}>
              <Check size={15} />{" "}
              {request.trust ? "Trust this folder" : request.address ? "Allow for this session" : "Approve"}
            </button>
            {request.address && (
              <button type="button" class="button" data-guard onClick={() => settle("approve", { repository: true })}>
                For this repository
              </button>
            )}
            {request.always && (
              <button type="button" class="button" data-guard onClick={() => settle("approve", { always: true })}>
                Always
              </button>
            )}
            {deny}
          </div>
        )}
      </fieldset>
    </article>
  );
}

function Attach({ session }: { session: Session }) {
  const observed = session.mode === "observed";
  const open = () => {
    if (observed) return void act("focus", session);
    show(session, "terminal");
    select(session);
  };
  return (
    <div class="choices">
      <button type="button" class="button primary" data-acts onClick={open}>
        <SquareTerminal size={15} /> {observed ? "Go to its pane" : "Answer in the terminal"}
      </button>
    </div>
  );
}

function Denial({ request, settle }: { request: string; settle: Settle }) {
  const { reason } = cardDraft(request);
  return (
    <form class="choices" onSubmit={submitting(() => settle("deny", { reason }))}>
      <input
        ref={useFocused()}
        aria-label="Reason"
        placeholder="Tell the agent why (optional)"
        value={reason}
        onInput={(event) => editCard(request, { reason: event.currentTarget.value })}
      />
      <button type="submit" class="button danger" data-guard>
        Deny
      </button>
      <button type="button" class="button" onClick={() => editCard(request, { denying: false })}>
        Back
      </button>
    </form>
  );
}

function Answers(props: { request: Request; settle: Settle; deny: preact.ComponentChild }) {
  const { id, questions } = props.request;
  const answers = questions.map((_, index) => cardDraft(id).answers[index] ?? { chosen: [], text: "" });
  const complete = answers.every(({ chosen, text }) => chosen.length || text.trim());
  return (
    <form onSubmit={submitting(() => props.settle("answer", { answers }))}>
      {questions.map((question, index) => (
        <Asked
          key={question.text}
          question={question}
          answer={answers[index] as Answer}
          change={(answer) => editCard(id, { answers: answers.with(index, answer) })}
        />
      ))}
      <div class="choices">
        <button type="submit" class="button primary" data-guard disabled={!complete}>
          Answer
        </button>
        {props.deny}
      </div>
    </form>
  );
}

function Asked({ question, answer, change }: { question: Question; answer: Answer; change: (to: Answer) => void }) {
  const { multiple } = question;
  const { chosen, text } = answer;
  const toggled = (option: string) =>
    chosen.includes(option) ? chosen.filter((other) => other !== option) : [...chosen, option];
  return (
    <fieldset class="question">
      <legend>{question.text}</legend>
      {question.options.map((option, index) => (
        <label key={option} class="option">
          <input
            type={multiple ? "checkbox" : "radio"}
            checked={chosen.includes(option)}
            onChange={() => change(multiple ? { chosen: toggled(option), text } : { chosen: [option], text: "" })}
          />
          <span>
            {option}
            {question.descriptions[index] && <small>{question.descriptions[index]}</small>}
          </span>
        </label>
      ))}
      {question.free_text && (
        <input
          aria-label="Your own answer"
          placeholder={question.options.length ? "Something else" : "Your answer"}
          value={text}
          onInput={(event) => change({ chosen: multiple ? chosen : [], text: event.currentTarget.value })}
        />
      )}
    </fieldset>
  );
}
