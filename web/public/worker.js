// Shows pushed notifications while no page is open, and opens their session or the tasks.
// It caches and intercepts nothing.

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
