"""A notification as a webhook, a command and the page's service worker get it."""

from byre.model.notice import Notice


def payload(notice: Notice, link: str | None) -> dict[str, str | None]:
    return {
        "occasion": notice.occasion,
        "title": notice.title,
        "body": notice.body,
        "session": notice.session,
        "name": notice.name,
        "agent": notice.agent,
        "host": notice.host,
        "url": link,
    }
