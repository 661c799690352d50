"""HTTPS as pveproxy speaks it."""

import hashlib
import json
import re
import socket
import ssl
import traceback
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import unquote, unquote_plus

from .cluster import Cluster
from .errors import ApiError
from .fields import Json
from .routes import Page, dispatch
from .schema import Schema

BASE = "/api2/json"
BODY_LIMIT = 512 * 1024


class TransportError(ApiError):
    """Its body is plain text."""


class Hangup(Exception):
    """The connection ends with no reply."""


class LoopbackServer(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 128


class ApiServer(LoopbackServer):
    def __init__(self, port: int, cluster: Cluster, schema: Schema | None, tls: ssl.SSLContext) -> None:
        super().__init__(("127.0.0.1", port), Exchange)
        self.cluster, self.schema, self.tls = cluster, schema, tls

    def finish_request(self, request: socket.socket, client_address: tuple[str, int]) -> None:
        if not self.cluster.settings.reachable:
            return
        try:
            request.settimeout(self.cluster.settings.idle_timeout)
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.tls.wrap_socket(request, server_side=True) as secured:
                Exchange(secured, client_address, self)
        except (OSError, Hangup):
            pass


def parse_form(text: str) -> Json:
    pairs = (part.split("=") for part in text.replace(";", "&").split("&") if part)
    return {unquote_plus(pair[0]): unquote_plus(pair[1]) for pair in pairs if len(pair) > 1}


def parse_upload(body: bytes, boundary: str) -> Json:
    """The server wants the parameters first, and the file last under the name `filename`."""
    part = f"--{boundary}\r\nContent-Disposition: form-data; name="
    file = f'{part}"filename"; filename="([^"]+)".*?\r\n\r\n(.*)\r\n--{boundary}--\r\n'
    found = re.fullmatch(f'{part}"content"\r\n\r\n(\\w+)\r\n{file}'.encode(), body, re.DOTALL)
    if not found:
        raise TransportError("upload failed")
    temporary = f"/var/tmp/pveupload-{hashlib.sha256(found[3]).hexdigest()}"
    return {"content": found[1].decode(), "filename": found[2].decode(), "tmpfilename": temporary}


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: ApiServer

    def log_message(self, format: str, *args: object) -> None:
        pass

    def answer(self) -> None:
        cluster = self.server.cluster
        if not cluster.settings.reachable:
            raise Hangup
        path, _, query = self.path.partition("?")
        path = path.removeprefix(BASE) if path.startswith(BASE + "/") else f"/outside{path}"
        entry = {"method": self.command, "path": unquote(path), "parameters": {}, "status": None}
        try:
            entry["parameters"] = self.read_body() | parse_form(query)
            with cluster.lock:
                cluster.requests.append(entry)
                self.authenticate()
                data = dispatch(cluster, self.server.schema, self.command, path, entry["parameters"])
                body = json.dumps(
                    {"data": data.rows, "total": data.total} if isinstance(data, Page) else {"data": data}
                )
        except TransportError as error:
            cluster.refusals.append({"method": self.command, "path": path, "errors": error.message})
            self.reply(error.status, error.message, error.message, "text/plain")
        except ApiError as error:
            entry["status"] = error.status
            self.reply(error.status, error.message, self.error_body(error))
        except (OSError, Hangup):
            raise
        except Exception:
            cluster.crashes.append(traceback.format_exc())
            self.reply(500, "the simulator has crashed", "")
        else:
            entry["status"] = 200
            self.reply(200, "OK", body)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def read_body(self) -> Json:
        if "Transfer-Encoding" in self.headers:
            raise TransportError("chunked transfer encoding not supported", 501)
        length = int(self.headers.get("Content-Length", 0))
        if boundary := re.fullmatch(r"multipart/form-data; boundary=(\S+)", self.headers.get("Content-Type", "")):
            return parse_upload(self.rfile.read(length), boundary[1])
        text = self.rfile.read(length).decode(errors="replace")
        if length > BODY_LIMIT:
            raise TransportError("for data too large", 501)
        if self.command in ("GET", "DELETE"):
            if length:
                raise TransportError(f"Unexpected content for method '{self.command}'", 501)
            return {}
        type = self.headers.get("Content-Type", "").partition(";")[0].strip()
        if type in ("", "application/x-www-form-urlencoded"):
            return parse_form(text)
        if type != "application/json":
            raise TransportError(f"upload 'Content-Type '{type}' not implemented", 506)
        try:
            return dict(json.loads(text))
        except (ValueError, TypeError):
            raise TransportError("malformed JSON string") from None

    def authenticate(self) -> None:
        cluster, header = self.server.cluster, self.headers.get("Authorization")
        if header != f"PVEAPIToken={cluster.token.id}={cluster.token.secret}":
            cluster.sleep(cluster.settings.login_delay)
            raise ApiError("Authentication failed!" if header else "No ticket", 401)

    def error_body(self, error: ApiError) -> str:
        if error.status in (401, 595, 596):
            return ""
        body: Json = {"data": None} | ({"errors": error.errors} if error.errors else {})
        return json.dumps(
            body if self.server.cluster.settings.reason_only else body | {"message": error.message + "\n"}
        )

    def reply(self, status: int, reason: str, body: str, type: str = "application/json;charset=UTF-8") -> None:
        self.close_connection = self.close_connection or status >= 400
        content = body.encode()
        head = [
            f"HTTP/1.1 {status} {reason.splitlines()[0]}",
            "Server: pve-api-daemon/3.0",
            f"Connection: {'close' if self.close_connection else 'Keep-Alive'}",
            f"Content-Type: {type}",
            f"Content-Length: {len(content)}",
        ]
        self.wfile.write("\r\n".join([*head, "", ""]).encode() + content)
