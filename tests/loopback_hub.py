"""The part of the Hugging Face Hub's HTTP API that Minari uses, served from memory on loopback."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPO = "lab/omrl"
REMOTE = "hf://lab"
TOKEN = "hf_test"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}  # the one repository: bytes by path
        self.fetched = []  # the paths whose contents were sent
        self.refuse = lambda files: False  # whether to fail a commit of these files
        self.outage = lambda request: None  # a status to answer in place of the usual

    @property
    def commit(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()

    def environment(self, home):
        """Variables that keep a new process's Hub client to this server and this folder."""
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "HF_HUB_OFFLINE": "0",
            "MINARI_REMOTE": REMOTE,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def failed(self):
        if status := self.server.outage(self):
            self.answer({"error": "Try again later"}, status)
        return bool(status)

    def do_GET(self):
        if self.failed():
            return
        hub, path = self.server, unquote(urlsplit(self.path).path)
        digests = {name: hashlib.sha1(data).hexdigest() for name, data in hub.files.items()}
        if path == "/api/datasets":
            self.answer([{"id": REPO}] if hub.files else [])
        elif path.startswith(f"/api/datasets/{REPO}/tree/"):
            sizes = ((name, len(data)) for name, data in hub.files.items())
            self.answer(
                [{"type": "file", "path": n, "size": s, "oid": digests[n]} for n, s in sizes]
            )
        elif path.startswith(f"/api/datasets/{REPO}"):
            siblings = [{"rfilename": name} for name in hub.files]
            self.answer({"id": REPO, "sha": hub.commit, "siblings": siblings})
        elif (name := re.sub(rf"^/datasets/{REPO}/resolve/[^/]+/", "", path)) in hub.files:
            if self.command == "GET":
                hub.fetched.append(name)
            self.answer(hub.files[name], ETag=f'"{digests[name]}"', X_Repo_Commit=hub.commit)
        else:
            self.answer({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=hub.commit)

    do_HEAD = do_GET

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.failed():
            return
        if self.path == "/api/validate-yaml":
            self.answer({})
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.answer({"error": "Invalid token"}, 401)
        elif self.path == "/api/repos/create":
            self.answer({"url": f"{hub.url}/datasets/{REPO}"})
        elif "/preupload/" in self.path:
            modes = {"uploadMode": "regular", "shouldIgnore": False}
            self.answer({"files": [{"path": f["path"]} | modes for f in json.loads(body)["files"]]})
        else:
            lines = [line["value"] for line in map(json.loads, body.splitlines())]
            files = {f["path"]: base64.b64decode(f["content"]) for f in lines if "content" in f}
            if lines[0].get("parentCommit", hub.commit) != hub.commit:
                return self.answer({"error": "A commit has happened since"}, 412)
            if hub.refuse(files):
                return self.answer({"error": "Storage quota exceeded"}, 403)
            hub.files.update(files)
            url = f"{hub.url}/datasets/{REPO}/commit/{hub.commit}"
            self.answer({"commitUrl": url, "commitOid": hub.commit})


@contextmanager
def serving():
    with Hub() as hub:
        thread = threading.Thread(target=hub.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield hub
        finally:
            hub.shutdown()
            thread.join()
