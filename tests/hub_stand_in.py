"""Just enough of the Hugging Face Hub, on loopback, for the real client to push and pull."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.commits, self.blobs, self.broken = {}, {}, {}, False
        self.creating = 0  # the status with which making a repo is refused


class Handler(BaseHTTPRequestHandler):
    def reply(self, body, status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def do_PUT(self):
        self.server.blobs[self.path[1:]] = self.body()
        self.reply({})

    def do_POST(self):
        hub, body = self.server, self.body()
        if "/commit/" in self.path:
            return self.reply({}, 403) if hub.broken else self.commit(body)
        asked = json.loads(body)
        if self.path == "/api/repos/create":
            repo = f"{asked['organization']}/{asked['name']}"
            private = asked.get("private", asked.get("visibility") == "private")
            if hub.creating:
                return self.reply({}, hub.creating)
            status = 409 if repo in hub.repos else 200
            hub.repos.setdefault(repo, private)
            return self.reply({"url": f"{hub.url}/{repo}"}, status)
        if "/preupload/" in self.path:
            modes = [
                {"path": f["path"], "uploadMode": "lfs" if f["size"] > 1e6 else "regular"}
                for f in asked["files"]
            ]
            return self.reply({"files": [mode | {"shouldIgnore": False} for mode in modes]})
        places = [
            blob | {"actions": {"upload": {"href": f"{hub.url}/{blob['oid']}"}}}
            for blob in asked.get("objects", [])
        ]
        return self.reply({"objects": places})

    def commit(self, body):
        entries = [json.loads(line)["value"] for line in body.splitlines()][1:]
        name = hashlib.sha1(body).hexdigest()
        self.server.commits[name] = {
            e["path"]: self.server.blobs[e["oid"]] if "oid" in e else base64.b64decode(e["content"])
            for e in entries
        }
        self.reply({"commitOid": name, "commitUrl": f"{self.server.url}/me/it/commit/{name}"})

    def do_GET(self):
        hub = self.server
        if found := re.fullmatch(r"/api/\w+/([^/]+/[^/?]+)", self.path):
            if found[1] not in hub.repos:
                return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
            return self.reply({"id": found[1], "private": hub.repos[found[1]]})
        found = re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", self.path)
        if not found or found[1] not in hub.repos:
            return self.reply({}, 404, {"X-Error-Code": "RepoNotFound"})
        commit = list(hub.commits)[-1] if found[2] == "main" else found[2]
        data = hub.commits[commit][found[3]]
        if hub.broken and self.command == "GET":  # the connection drops
            return self.reply(data[:9], 200, {"Content-Length": len(data)})
        return self.reply(
            data, 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(data).hexdigest()}
        )

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
