import json

import pytest
from playwright.sync_api import expect

from rig.browser import button
from rig.byre import eventually
from rig.tasks import Tasks

# A browser subscribes at its maker's service, which is out of reach: here it gets the receiver's address.
SUBSCRIBE = """PushManager.prototype.subscribe = async ({applicationServerKey}) => {
    const {endpoint, ...keys} = %s;
    window.subscribedWith = applicationServerKey;
    return {toJSON: () => ({endpoint, keys})};
}"""
CLICK = """async () => {
    const [notification] = await registration.getNotifications();
    if (!notification) return null;
    const event = new NotificationEvent("notificationclick", {notification});
    event.waitUntil = (work) => work.catch(() => {});
    dispatchEvent(event);
    return notification.title;
}"""
CHANGE = """({endpoint, ...keys}) => new Promise((waitUntil) => {
    const newSubscription = {toJSON: () => ({endpoint, keys})};
    dispatchEvent(Object.assign(new Event("pushsubscriptionchange"), {newSubscription, waitUntil}));
})"""


def subscribed(web, receiver, open_page):
    """A phone's page, and a function that hands it the next push."""
    page = open_page(phone=True, script=SUBSCRIBE % json.dumps(receiver.subscription()), permissions=["notifications"])
    tools, registrations = page.context.new_cdp_session(page), []
    tools.on("ServiceWorker.workerRegistrationUpdated", lambda news: registrations.extend(news["registrations"]))
    tools.send("ServiceWorker.enable")
    button(page, "Notifications").click()
    page.get_by_label("Include the request").check()
    button(page, "Turn on").click()
    expect(page.get_by_text("Notifications are on")).to_be_visible()

    def deliver():
        message = json.dumps(receiver.decrypt(receiver.next("/push")))
        push = {"origin": web.url, "registrationId": registrations[0]["registrationId"], "data": message}
        tools.send("ServiceWorker.deliverPushMessage", push)

    return page, deliver


def test_a_push_is_shown_and_opens_its_session(byre, web, receiver, open_page):
    page, deliver = subscribed(web, receiver, open_page)
    assert page.evaluate("subscribedWith") == web.call("push.status")["key"]
    assert [(channel["kind"], channel["text"]) for channel in byre.json("notify", "ls")] == [("push", True)]

    session = byre.command("exit 3", "-n", "<b>job")
    deliver()
    button(page, "Turn off").click()
    expect(page.get_by_text("Notifications are off")).to_be_visible()
    assert byre.json("notify", "ls") == []
    assert eventually(lambda: page.context.service_workers[0].evaluate(CLICK)) == "<b>job failed"
    expect(page).to_have_url(f"{web.url}/#/session/{session}")


@pytest.mark.long
def test_the_push_for_a_drained_queue_opens_the_tasks(byre, project, web, receiver, open_page):
    page, deliver = subscribed(web, receiver, open_page)
    byre.run("notify", "add", "webhook", f"{receiver.url}/hook")
    Tasks(byre).add("it", "true")
    deliver()
    assert eventually(lambda: page.context.service_workers[0].evaluate(CLICK)) == "The task queue has drained: 1 ready"
    expect(page).to_have_url(f"{web.url}/#/tasks")
    assert receiver.next("/hook").json["url"] == f"{web.url}/#/tasks"


@pytest.mark.long
def test_a_changed_subscription_is_renewed_by_the_worker_and_a_lapsed_one_by_the_page(byre, web, receiver, open_page):
    page, _ = subscribed(web, receiver, open_page)
    worker = page.context.service_workers[0]
    page.goto("about:blank")
    worker.evaluate(CHANGE, receiver.subscription("/changed"))
    receiver.statuses["/changed"] = [410]
    assert "has lapsed" in byre.run("notify", "test", status=1).stdout
    assert receiver.posts("/changed").qsize() == 1

    with page.expect_response("**/push.renew"):
        page.goto(web.url)
    assert [(channel["problem"], channel["text"]) for channel in byre.json("notify", "ls")] == [("", True)]
    byre.run("notify", "test")
    assert "A test" in receiver.decrypt(receiver.next("/push"))["title"]
