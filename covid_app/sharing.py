"""Letting other people in: the password, the tunnel, and the link as a QR code."""

import ipaddress
import os
import re
import secrets
import socket
from urllib.parse import urlencode, urlsplit

import psutil
import segno

VIRTUAL = re.compile("docker|br-|veth|virbr|vmnet|vbox|u?tun|bridge", re.IGNORECASE)  # networks
KEY = "key"  # the query parameter that signs a guest in
USER = "guest"
# No letters or digits that look alike: an audience copies this from a slide.
ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def password_for(host: str, share: bool, public: bool) -> str | None:
    if public or (is_loopback(host) and not share):
        return None
    return "-".join("".join(secrets.choice(ALPHABET) for _ in range(4)) for _ in range(3))


def open_tunnel(host: str, port: int) -> str | None:
    """The public link; or None, having said why."""
    from gradio import networking

    try:
        address = networking.setup_tunnel(host, port, secrets.token_urlsafe(32), None, None)
    except Exception as error:
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        print(f"No share link could be made: {error}{cause}\nThe page is still served locally.")
        return None
    print("The link's traffic, films included, passes through Gradio's servers.")
    print("It lasts until the app stops, and a week at most.")
    return urlsplit(address)._replace(scheme="https").geturl()


def network_link(host: str, port: int) -> str:
    """Nobody can browse to "every address", and few phones can look up this machine's name."""
    if space := os.environ.get("SPACE_HOST"):
        return f"https://{space}/"
    if host in ("0.0.0.0", "::", "[::]"):
        up = [
            name
            for name, facts in psutil.net_if_stats().items()
            if facts.isup and not VIRTUAL.match(name)
        ]
        own = (
            a.address
            for name in up
            for a in psutil.net_if_addrs().get(name, ())
            if a.family == socket.AF_INET
        )
        host = next(
            (a for a in own if not a.startswith(("127.", "169.254."))), socket.gethostname()
        )
    return f"http://{host}:{port}/"


def signing_in(link: str, password: str | None, more: dict[str, str] | None = None) -> str:
    """A link with which nobody needs to type the password, as for a QR code."""
    query = urlencode(({KEY: password} if password else {}) | (more or {}))
    return f"{link}?{query}" if query else link


def announce(link: str | None, password: str | None) -> None:
    if link:
        print(f"Link to hand out: {link}")
        try:
            segno.make(signing_in(link, password), micro=False).terminal(compact=True)
        except UnicodeEncodeError:
            print("This terminal cannot show the QR code.")
    if password:
        print(f"The QR code signs a guest in. Others, and programs as the user {USER}, need this.")
        print(f"Password: {password}")
    elif link:
        print("There is no password: everyone who has the link can use the page.")
