// Shows pushed notifications while no page is open, and opens their session or the tasks.
// It intercepts no request.

self.addEventListener("install", () => self.skipWaiting());

self.addEventListener("push", (event) => {
  const { title, body, session, agent, host } = event.data.json();
  const isAboutTasks = agent === "tasks" && !session;
  const place = isAboutTasks ? "/#/tasks" : session ? `/#/session/${session}` : "/";
  const tag = isAboutTasks ? `tasks ${host ?? ""}` : session || "test";
  // Always, even beside an open page: iOS cancels a subscription whose pushes show nothing.
  const options = { body, icon: "/icon-512.png", tag, renotify: true, data: place };
  event.waitUntil(self.registration.showNotification(title, options));
});

async function renew(replacement) {
  const left = await caches.match("/renewal", { cacheName: "push" });
  if (!left) return;
  const { token, key } = await left.json();
  const options = { userVisibleOnly: true, applicationServerKey: key };
  const { endpoint, keys } = (replacement ?? (await self.registration.pushManager.subscribe(options))).toJSON();
  const body = JSON.stringify({ endpoint, p256dh: keys.p256dh, auth: keys.auth });
  await fetch("/api/v1/push.renew", { method: "POST", headers: { Authorization: `Bearer ${token}` }, body });
}

// If byre cannot be reached now, the page renews it when it is next opened.
self.addEventListener("pushsubscriptionchange", (event) => event.waitUntil(renew(event.newSubscription)));

async function open(place) {
  const [page] = await self.clients.matchAll({ type: "window", includeUncontrolled: true });
  if (!page) return self.clients.openWindow(place);
  page.postMessage({ place });
  return page.focus();
}

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data));
});
