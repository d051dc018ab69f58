"""Serve the page, and open it in a browser.

The daemon goes on serving it, across restarts, until --off. Options replace those given before, except that
the port stays. Off loopback it needs --cert and --key, or a proxy that is declared with --public-url.
With --json nothing is opened, and `token` is a new bearer token for the HTTP API.
"""

import os
from argparse import ArgumentParser, Namespace

from byre.cli.talk import ask, print_json, report
from byre.model.errors import ByreError


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="2973 unless that is taken; 0 for any free one")
    parser.add_argument("--bind", metavar="ADDR", help="the IP address to listen on; 127.0.0.1 by default")
    parser.add_argument("--cert", type=os.path.abspath, metavar="FILE", help="a PEM certificate, to serve https")
    parser.add_argument("--key", type=os.path.abspath, metavar="FILE", help="its private key")
    parser.add_argument("--public-url", metavar="URL", help="the https address by which other devices reach it")
    parser.add_argument("--no-open", action="store_true", help="only print the address")
    parser.add_argument("--off", action="store_true", help="stop serving; without --cert, browsers must pair again")


def run(args: Namespace) -> None:
    options = {name: getattr(args, name) for name in ("port", "bind", "cert", "key", "public_url")}
    if args.off:
        if any(value is not None for value in options.values()):
            raise ByreError("invalid", "--off takes no other option")
        report(args, ask("web.off"), "The web server is off.")
        return
    served = ask("web.on", token=args.json, **options)
    if args.json:
        print_json(served)
        return
    from byre.local.browser import open_in_browser
    from byre.system.paths import Home

    state = Home.locate().state
    pairing = ask("devices.pair", here=True)
    link, page = pairing["url"], pairing["url"].partition("/#")[0]
    print(f"byre is at {served['url']}" + (f" and {served['public_url']}" if served["public_url"] else ""))
    if args.no_open or not open_in_browser(link, state, os.environ):
        print(f"To pair a browser, paste this into it within 5 minutes. It works once.\n\n  {link}\n")
    else:
        print(f"If no page opens, go to {page} and type {pairing['code']}.")
    if ".localhost:" in page:
        print(f"A browser that cannot find that name, such as an older Safari, can use {served['url']} instead.")
    if served["public_url"] and served["url"].startswith("http:"):
        print(f"Point the proxy at the socket {state}/web.sock, and its devices stay paired through a reboot.")
    print("`byre device pair` adds a phone. `byre web --off` stops serving.")
