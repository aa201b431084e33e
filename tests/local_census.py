"""A stand-in for the Census's server, on 127.0.0.1."""

import io
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def zipped(content, name):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("README.pdf", "notes")
        archive.writestr(name, content)
    return packed.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        if self.path in server.files:
            reply = {"body": server.files[self.path]}
        else:
            reply = server.replies[min(len(server.asked), len(server.replies)) - 1]
        if "body" in reply:
            self.send_response(reply.get("status", 200))
            self.send_header("Content-Length", str(len(reply["body"])))
            if "retry_after" in reply:
                self.send_header("Retry-After", reply["retry_after"])
            self.end_headers()
            self.wfile.write(reply["body"][: reply.get("stop")])
        if reply.get("hang"):
            server.done.wait(30)

    def log_message(self, *_):
        pass


@contextmanager
def serving(monkeypatch):
    """It answers from `files`, by path, or else with `replies` in turn, the last one for ever."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.done = [], threading.Event()
        server.files, server.replies = {}, [{"body": b"", "status": 404}]
        server.url = f"http://127.0.0.1:{server.server_port}/pums"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.done.set()
            server.shutdown()
