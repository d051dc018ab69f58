/** Calls to the daemon. */

import { loseToken, token } from "./token";
import type { Operations, Upload } from "./types";

export class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

type Warn = (warnings: string[]) => void;

async function post<Result>(path: string, body: BodyInit, signal?: AbortSignal, warn?: Warn): Promise<Result> {
  const sent = token.peek();
  const headers: HeadersInit = sent ? { Authorization: `Bearer ${sent}` } : {};
  const response = await fetch(`/api/v1/${path}`, { method: "POST", body, headers, signal }).catch(() => null);
  const answer = await response?.json().catch(() => undefined);
  warn?.(JSON.parse(response?.headers.get("Byre-Warnings") ?? "[]"));
  if (response?.ok && answer !== undefined) return answer;
  if (answer?.error?.code === "unauthorized" && sent && sent === token.peek()) loseToken(answer.error.loss ?? null);
  throw new Refusal(answer?.error?.code ?? "unreachable", answer?.error?.cause ?? "byre cannot be reached.");
}

export type Operation = keyof Operations;
export type Takes<Name extends Operation> = Operations[Name]["takes"];
export type Gives<Name extends Operation> = Operations[Name]["gives"];

export function call<Name extends Operation>(operation: Name, params: Takes<Name>, signal?: AbortSignal, warn?: Warn) {
  return post<Gives<Name>>(operation, JSON.stringify(params), signal, warn);
}

export async function upload(file: File, session: string): Promise<string> {
  if (file.size > 25 << 20) throw new Refusal("invalid", `${file.name} is larger than 25 MiB.`);
  // The path goes into a prompt or a shell, where it has to be one word.
  const name = file.name.replace(/[^\p{L}\p{N}._-]+/gu, "_").slice(-48) || "file";
  return (await post<Upload>(`uploads?${new URLSearchParams({ name, session })}`, file)).path;
}

export function openSocket(path: string, query: Record<string, string | number | boolean>): WebSocket {
  const search = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  const url = `${location.origin.replace(/^http/, "ws")}/api/v1/${path}?${search}`;
  const socket = new WebSocket(url, ["byre", `bearer.${token.peek()}`]);
  socket.binaryType = "arraybuffer";
  return socket;
}

export function randomKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
