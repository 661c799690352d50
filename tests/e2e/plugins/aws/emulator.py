"""moto on two loopback ports, behind a front that knows whose keys are whose and stands in for EKS pod identity.

It prints its ports, then answers one JSON line for each that it reads, until its input ends.
"""

import io
import json
import logging
import re
import sys
import threading
import uuid

import boto3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from moto.iam.models import get_account_id_from
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

moto = DomainDispatcherApplication(create_backend_app)
one_at_a_time = threading.Lock()  # moto is not thread-safe
keys = {}  # id -> account; the secret is "secret-of-" and the id
requests, strays, associations, clients = [], [], {}, {}
met = set()
held = {"action": None, "reached": threading.Event(), "released": threading.Event()}


def answer(body, status=200, error=None):
    headers = {"x-amzn-ErrorType": error} if error else {}
    return Response(json.dumps(body), status, headers, content_type="application/json")


def is_signed(request, key, region):
    """moto checks no signature, and a listing is the one request that Wirebay signs by itself."""
    names, signature = re.search(r"SignedHeaders=([^,]+), ?Signature=(\w+)", request.headers["Authorization"]).groups()
    copy = AWSRequest("GET", request.url, {name: request.headers[name] for name in names.split(";")})
    copy.context["timestamp"] = request.headers["X-Amz-Date"]
    auth = SigV4Auth(Credentials(key, f"secret-of-{key}"), "eks", region)
    return auth.signature(auth.string_to_sign(copy, auth.canonical_request(copy)), copy) == signature


def pod_identity(request, account, region):
    path = request.path.split("/")[1:]
    mine = associations.setdefault((account, region), {})
    body = request.get_json(force=True, silent=True) or {}
    found = mine.get(path[-1])
    if path[0] == "clusters" and len(path) == 3:
        given = body or request.args
        wanted = {"clusterName": path[1], **{name: given.get(name) for name in ("namespace", "serviceAccount")}}
        same = [it for it in mine.values() if all(value in (None, it[name]) for name, value in wanted.items())]
        if request.method == "GET":
            # The service account `late` has one that shows only once a create has met it.
            shown = [it for it in same if it["serviceAccount"] != "late" or it["associationId"] in met]
            return answer({"associations": shown})
        if same:
            met.add(same[0]["associationId"])
            message = f"Association already exists: {same[0]['associationId']}"
            return answer({"message": message}, 409, "ResourceInUseException")
        id = f"a-{uuid.uuid4().hex[:17]}"
        arn = f"arn:aws:eks:{region}:{account}:podidentityassociation/{path[1]}/{id}"
        found = mine[id] = {"tags": {}, "disableSessionTags": False, **body, **wanted}
        found.update(associationId=id, associationArn=arn)
    elif not found:
        return answer({"message": "No such association"}, 404, "ResourceNotFoundException")
    elif path[0] == "tags":
        found["tags"].update(body.get("tags", {}))
        for name in request.args.getlist("tagKeys"):
            found["tags"].pop(name, None)
        return answer({"tags": found["tags"]})
    elif request.method == "DELETE":
        del mine[path[-1]]
    else:
        found.update(body)
    return answer({"association": found})


def refusal(service):
    message = "The security token is invalid"
    if service == "eks":
        return answer({"message": message}, 403, "UnrecognizedClientException")
    error = f"<Error><Code>InvalidClientTokenId</Code><Message>{message}</Message></Error>"
    wrappers = {"s3": "{}", "ec2": "<Response><Errors>{}</Errors></Response>"}
    return Response(wrappers.get(service, "<ErrorResponse>{}</ErrorResponse>").format(error), 403)


def front(environ, start):
    request = Request(environ)
    # The tests name it as their proxy, so whatever was meant for another host ends here.
    if not request.host.startswith("127.0.0.1:") or request.method == "CONNECT":
        strays.append(request.host)
        return Response("not on loopback", 403)(environ, start)
    scope = re.search(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)", request.headers["Authorization"])
    key, region, service = scope.groups()
    data = request.get_data()
    environ["wsgi.input"] = io.BytesIO(data)
    named = re.search(rb"(?:^|&)Action=(\w+)", data)
    action = named.group(1).decode() if named else f"{request.method} {service}"
    if key.startswith("TEST"):
        account = key[4:]
    else:
        account = get_account_id_from(key) if key.startswith("ASIA") else keys.get(key)
        port = int(environ["SERVER_PORT"])
        requests.append({"port": port, "key": key, "account": account, "region": region, "action": action})
    is_listing = service == "eks" and "namespace" in request.args
    if not account or (is_listing and key in keys and not is_signed(request, key, region)):
        return refusal(service)(environ, start)
    environ["HTTP_X_MOTO_ACCOUNT_ID"] = account
    with one_at_a_time:
        is_pod = service == "eks" and re.search("pod-?identity", request.path)
        response = pod_identity(request, account, region) if is_pod else Response.from_app(moto, environ, True)
    if action == held["action"]:
        held["action"] = None
        held["reached"].set()
        held["released"].wait()
    return response(environ, start)


def call(account, region, service, operation, parameters):
    if (account, region, service) not in clients:
        signed = {"aws_access_key_id": f"TEST{account}", "aws_secret_access_key": "none"}
        url = f"http://127.0.0.1:{ports[0]}"
        clients[account, region, service] = boto3.client(service, region, endpoint_url=url, **signed)
    return getattr(clients[account, region, service], operation)(**parameters)


def hold(action):
    """The next such request is carried out, but not answered until `release`."""
    held.update(action=action, reached=threading.Event(), released=threading.Event())


def drain():
    taken = requests[:]
    del requests[: len(taken)]
    return {"requests": taken, "strays": strays}


commands = {
    "call": call,
    "key": keys.__setitem__,
    "hold": hold,
    "reached": lambda: held["reached"].is_set(),
    "release": lambda: held["released"].set(),
    "drain": drain,
}

logging.getLogger("werkzeug").setLevel(logging.ERROR)
servers = [make_server("127.0.0.1", 0, front, threaded=True) for _ in range(2)]
ports = [server.server_port for server in servers]
for server in servers:
    threading.Thread(target=server.serve_forever, daemon=True).start()
print(json.dumps({"ok": ports}), flush=True)
for line in sys.stdin:
    name, *arguments = json.loads(line)
    try:
        reply = {"ok": commands[name](*arguments)}
    except Exception as error:
        reply = {"error": str(error)}
    print(json.dumps(reply, default=str), flush=True)
