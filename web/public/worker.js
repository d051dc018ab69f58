// Shows pushed notifications while no page is open, and opens their session. It caches and intercepts nothing.

self.addEventListener("install", () => self.skipWaiting());

self.addEventListener("push", (event) => {
  const { title, body, session } = event.data.json();
  const place = session ? `/#/session/${session}` : "/";
  // Always, even beside an open page: iOS cancels a subscription whose pushes show nothing.
  const options = { body, icon: "/icon-512.png", tag: session || "test", renotify: true, data: place };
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
