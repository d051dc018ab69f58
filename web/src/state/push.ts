/** Web Push: notifications on this device while the page is closed. */

import { call } from "../api/http";
import { loss, token } from "../api/token";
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
  const push = await call("push.subscribe", { ...addressOf(await subscribeAnew(pushManager, key)), text });
  await leaveForWorker(push);
  return push;
}

async function subscribeAnew(pushManager: PushManager, key: string): Promise<PushSubscription> {
  await (await pushManager.getSubscription())?.unsubscribe(); // It may have lapsed, or be for another home's key.
  return pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
}

function addressOf(subscription: PushSubscription) {
  const { endpoint = "", keys } = subscription.toJSON();
  return { endpoint, p256dh: keys?.p256dh ?? "", auth: keys?.auth ?? "" };
}

/** What worker.js needs to renew the subscription while no page is open. It cannot read localStorage. */
async function leaveForWorker(push: Push | null): Promise<void> {
  if (!push?.channel) return void (await caches.delete("push"));
  await (await caches.open("push")).put("/renewal", Response.json({ token: token.peek(), key: push.key }));
}

/** A browser may replace or drop a subscription, and not every one tells the worker. */
async function renew(): Promise<void> {
  const registration = await navigator.serviceWorker.getRegistration();
  if (!registration) return;
  const push = token.peek() ? await call("push.status", {}) : null;
  await leaveForWorker(push);
  if (!push?.channel || Notification.permission !== "granted") return;
  const current = push.lapsed ? null : await registration.pushManager.getSubscription();
  await call("push.renew", addressOf(current ?? (await subscribeAnew(registration.pushManager, push.key))));
}

export async function unsubscribe(): Promise<Push> {
  const push = await call("push.unsubscribe", {});
  await leaveForWorker(push);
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
  // If it fails, the next load tries again, and Notifications says that the subscription has lapsed.
  if (canPush) token.subscribe(() => void renew().catch(() => {}));
  navigator.serviceWorker?.addEventListener("message", ({ data }) => go(String(data.place).replace(/^\/(#\/)?/, "")));
}
