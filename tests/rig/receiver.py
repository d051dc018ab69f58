"""A server on loopback that stands for a webhook's, for ntfy's, and for a browser's push service."""

import json
import os
import queue
import threading
from base64 import urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from rig.byre import PATIENCE


class Post(NamedTuple):
    headers: dict[str, str]
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """A path answers with the next of its `statuses`, else 200. /hang never answers."""

    def __init__(self):
        self.statuses: dict[str, list[int]] = {}
        self.retry_after: dict[str, str] = {}  # By path.
        self._posts: dict[str, queue.Queue[Post]] = {}
        self._closing = threading.Event()
        self._key, self._auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status = (receiver.statuses.get(self.path) or [200]).pop(0)
                receiver.posts(self.path).put(Post({k.lower(): v for k, v in self.headers.items()}, body))
                if self.path == "/hang":
                    receiver._closing.wait()
                else:
                    self.send_response(status)
                    if self.path in receiver.retry_after:
                        self.send_header("Retry-After", receiver.retry_after[self.path])
                    self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def posts(self, path):
        return self._posts.setdefault(path, queue.Queue())

    def next(self, path):
        return self.posts(path).get(timeout=PATIENCE)

    def subscription(self, path="/push"):
        point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        p256dh, auth = (urlsafe_b64encode(part).rstrip(b"=").decode() for part in (point, self._auth))
        return {"endpoint": self.url + path, "p256dh": p256dh, "auth": auth}

    def decrypt(self, post):
        return json.loads(http_ece.decrypt(post.body, private_key=self._key, auth_secret=self._auth))
