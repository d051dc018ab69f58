/** Web Push: notifications on this device while the page is closed. */

import { call } from "../api/http";
import { loss } from "../api/token";
import type { Push } from "../api/types";
import { go } from "./place";

declare const trustedTypes: { createPolicy<Rules>(name: string, rules: Rules): Rules } | undefined;

export const canPush = "serviceWorker" in navigator && "PushManager" in window && "Notification" in window;

/** The one script address that the content security policy lets the page name. */
const rules = { createScriptURL: (_: string) => "/worker.js" };
const policy = typeof trustedTypes === "undefined" ? rules : trustedTypes.createPolicy("worker", rules);

/** Call it straight from a tap, or iOS will not ask for permission. */
export async function subscribe(key: string, text: boolean): Promise<Push> {
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error("The browser does not let this page notify. Allow that in its settings for this site.");
  }
  await navigator.serviceWorker.register(policy.createScriptURL(""));
  const { pushManager } = await navigator.serviceWorker.ready;
  await (await pushManager.getSubscription())?.unsubscribe(); // It may be for another home's key.
  const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
  const { endpoint = "", keys } = subscription.toJSON();
  return call("push.subscribe", { endpoint, p256dh: keys?.p256dh ?? "", auth: keys?.auth ?? "", text });
}

export async function unsubscribe(): Promise<Push> {
  const push = await call("push.unsubscribe", {});
  const registration = await navigator.serviceWorker.getRegistration();
  await (await registration?.pushManager.getSubscription())?.unsubscribe();
  return push;
}

/** Those that are still shown name sessions, and may quote them. */
async function closeNotifications(): Promise<void> {
  const registration = await navigator.serviceWorker.getRegistration();
  for (const notification of (await registration?.getNotifications()) ?? []) notification.close();
}

export function followNotifications(): void {
  if (canPush && loss.peek() === "revoked") closeNotifications().catch(() => {});
  navigator.serviceWorker?.addEventListener("message", ({ data }) => go(String(data.place).replace(/^\/(#\/)?/, "")));
}
