"""Enough of the Hub's bucket API, on 127.0.0.1, for the real and unpatched client."""

import json
import shutil
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import hf_xet

WRITE_TOKEN, READ_TOKEN = "hf_loopback_write", "hf_loopback_read"
WHEN = "2027-01-01T00:00:00.000Z"


class LoopbackHub(ThreadingHTTPServer):
    """One bucket.

    ``fault(path, body)`` may wait, and may return a status, a status with the Hub's words,
    "drop", "stall", "partial", or "unanswered" for a batch that is carried out in silence.
    """

    daemon_threads = True

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.store = folder, folder / "store"
        self.store.mkdir(parents=True)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.visibility, self.files, self.batches, self.requests = None, {}, [], []
        self.fault = lambda path, body: None
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def environment(self):
        return {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": WRITE_TOKEN,
            "HF_HOME": str(self.folder / "home"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "HF_XET_CLIENT_RETRY_MAX_ATTEMPTS": "1",
            "HF_XET_CLIENT_RETRY_BASE_DELAY": "10ms",
        }

    def add(self, operations):
        # The store admits one process at a time, and a batch carries no sizes.
        copy = tempfile.mkdtemp(dir=self.folder)
        shutil.copytree(self.store, copy, dirs_exist_ok=True)
        group = hf_xet.XetSession().new_download_stream_group(endpoint=f"local://{copy}")
        for operation in operations:
            if operation["type"] == "deleteFile":
                del self.files[operation["path"]]
                continue
            digest, path = operation["xetHash"], operation["path"]
            chunks = group.download_stream(hf_xet.XetFileInfo(digest)) if digest.strip("0") else []
            size = sum(map(len, chunks))
            self.files[path] = {
                "type": "file",
                "path": path,
                "size": size,
                "xetHash": digest,
                "mtime": WHEN,
            }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=None, headers=()):
        content = json.dumps({} if body is None else body).encode()
        self.send_response(status)
        for name, value in [
            ("Content-Type", "application/json"),
            ("Content-Length", len(content)),
            *headers,
        ]:
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def handle_request(self):
        hub, path = self.server, unquote(urlparse(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        hub.requests.append(path)
        fault = hub.fault(path, body)
        if fault == "stall":
            hub.closing.wait(60)
        if fault in ("drop", "stall"):
            return None
        if isinstance(fault, int):
            return self.reply(fault)
        if isinstance(fault, tuple):
            return self.reply(fault[0], {"error": fault[1]})

        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        _, namespace, name, *rest = path.removeprefix("/api").strip("/").split("/")
        bucket, route = f"{namespace}/{name}", rest[0] if rest else self.command
        if token not in (WRITE_TOKEN, READ_TOKEN):
            return self.reply(401)
        if token == READ_TOKEN and route in ("POST", "batch", "xet-write-token"):
            return self.reply(403)
        if route == "POST":
            status = 409 if hub.visibility else 200
            hub.visibility = hub.visibility or json.loads(body).get("visibility", "public")
            return self.reply(status, {"url": f"{hub.url}/buckets/{bucket}"})
        if not hub.visibility:
            return self.reply(404, headers=[("X-Error-Code", "RepoNotFound")])
        if route == "GET":
            facts = {"id": bucket, "createdAt": WHEN, "size": 0, "totalFiles": len(hub.files)}
            return self.reply(200, facts | {"private": hub.visibility == "private"})
        if route.startswith("xet-"):
            grant = {"casUrl": f"local://{hub.store}", "accessToken": "x"}
            return self.reply(200, grant | {"exp": int(time.time()) + 3600})
        if route == "batch":
            operations = [json.loads(line) for line in body.splitlines()]
            kept = len(operations) // 2 if fault == "partial" else len(operations)
            hub.add(operations[:kept])
            hub.batches.append([operation["path"] for operation in operations[:kept]])
            failed = [
                {"path": operation["path"], "error": "lost"} for operation in operations[kept:]
            ]
            return None if fault == "unanswered" else self.reply(200, {"failed": failed})
        if route == "paths-info":
            return self.reply(
                200, [hub.files[p] for p in json.loads(body)["paths"] if p in hub.files]
            )
        inner = "/".join(rest[1:])
        if route == "tree":
            return self.reply(200, [file for p, file in hub.files.items() if p.startswith(inner)])
        file = hub.files[inner]
        refresh = f"{hub.url}/api/buckets/{bucket}/xet-read-token"
        headers = {
            "X-Xet-Hash": file["xetHash"],
            "X-Linked-Size": file["size"],
            "X-Xet-Refresh-Route": refresh,
        }
        return self.reply(200, headers=headers.items())

    do_GET = do_POST = do_HEAD = handle_request
