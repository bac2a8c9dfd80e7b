"""A stand-in for the Hub on loopback, with the routes that publishing and loading a Space use."""

import json
from base64 import b64decode
from contextlib import contextmanager
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

TOKEN = "stand-in"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        files, path = self.server.files, self._path()
        name = path.partition("/resolve/main/")[2]
        if "/tree/" in path:
            self._answer([{"type": "file", "path": n, "size": 0, "oid": "0"} for n in files])
        elif path.startswith(f"/spaces/{self.server.repository}/") and name in files:
            self._answer(files[name])
        else:
            self._answer({"error": "Not found"}, 404)

    do_HEAD = do_GET

    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["Content-Length"])), self._path()
        url = f"{self.server.url}/spaces"
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self._answer({"error": "Invalid credentials"}, 401)
        elif path == "/api/repos/create":
            asked = json.loads(body)
            assert (asked["type"], asked["sdk"]) == ("space", "gradio")
            self.server.repository = f"{asked['organization']}/{asked['name']}"
            self._answer({"url": f"{url}/{self.server.repository}"})
        elif path.endswith("/preupload/main"):
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            self._answer({"files": [file | mode for file in json.loads(body)["files"]]})
        elif path.endswith("/commit/main"):
            self._commit(map(json.loads, body.splitlines()))
            commit = f"{url}/{self.server.repository}/commit/0"
            self._answer({"commitUrl": commit, "commitOid": "0"})
        else:
            self._answer({}, 200 if path == "/api/validate-yaml" else 404)

    def _commit(self, lines):
        for line in lines:
            if line["key"] == "file":
                self.server.files[line["value"]["path"]] = b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del self.server.files[line["value"]["path"]]

    def _path(self):
        self.server.requests.append(self.path)
        return unquote(urlsplit(self.path).path)

    def _answer(self, content, status=200):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", sha1(data).hexdigest())
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def stand_in():
    """Has `url`, `files` and `requests`, and the `environment` that points libraries to it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hub:
        hub.url, hub.repository = f"http://127.0.0.1:{hub.server_port}", None
        hub.files, hub.requests = {}, []
        hub.environment = {
            "HF_ENDPOINT": hub.url,
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",  # evaluate would tell another host
        }
        Thread(target=hub.serve_forever, daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
