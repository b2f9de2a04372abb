"""The stock tritonclient over either protocol, in few words."""

import http.client
import json

import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from gevent import ssl
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

ONES = np.ones((1, 4), np.float32)
STATUSES = {
    "invalid": ("INVALID_ARGUMENT", "400"),
    "unsupported": ("UNIMPLEMENTED", "400"),
    "unknown": ("NOT_FOUND", "404"),
    "stranger": ("UNAUTHENTICATED", "401"),
    "forbidden": ("PERMISSION_DENIED", "403"),
    "exhausted": ("RESOURCE_EXHAUSTED", "429"),
    "late": ("DEADLINE_EXCEEDED", "504"),
    "unavailable": ("UNAVAILABLE", "503"),
}


def tls_context(credentials):
    context = ssl.create_default_context(cafile=credentials / "ca.pem")
    if (credentials / "cert.pem").exists():
        context.load_cert_chain(credentials / "cert.pem", credentials / "key.pem")
    return context


class Client:
    """`daemon` has the addresses; `credentials` is a folder as for NPUD_CREDENTIALS."""

    def __init__(self, protocol, daemon, credentials=None):
        self.grpc, self.module = protocol == "grpc", getattr(tritonclient, protocol)
        self.headers, options = {}, {}
        if credentials and (credentials / "token").exists():
            self.headers = {
                "authorization": f"Bearer {(credentials / 'token').read_text().strip()}"
            }
        if credentials and self.grpc:
            options = {"root_certificates": credentials / "ca.pem"}
            if (credentials / "cert.pem").exists():
                options["certificate_chain"] = credentials / "cert.pem"
                options["private_key"] = credentials / "key.pem"
        elif credentials:
            options = {"ssl_context_factory": lambda **_: tls_context(credentials)}
        if self.grpc:
            options["channel_args"] = [
                ("grpc.use_local_subchannel_pool", 1),
                ("grpc.max_receive_message_length", -1),
            ]
        address = getattr(daemon, protocol).replace("0.0.0.0", "127.0.0.1")
        self.stock = self.module.InferenceServerClient(address, ssl=bool(credentials), **options)

    def call(self, method, *arguments, **options):
        return getattr(self.stock, method)(*arguments, headers=self.headers, **options)

    def ask(self, method, *arguments):
        return self.call(method, *arguments, **({"as_json": True} if self.grpc else {}))

    def inputs(self, arrays, **form):
        made = []
        for name, array in arrays.items():
            made.append(self.module.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)))
            made[-1].set_data_from_numpy(array, **form)
        return made

    def infer(self, model, arrays, **options):
        return self.call("infer", model, self.inputs(arrays), **options)

    def negates(self, model="negate", **options):
        return (self.infer(model, {"x": ONES}, **options).as_numpy("y") == -ONES).all()

    def upload(self, name, path):
        self.call("load_model", name, config="{}", files={"file:1/model.onnx": path.read_bytes()})

    def index(self):
        index = self.ask("get_model_repository_index")
        return {(m["name"], m["version"]): m for m in (index["models"] if self.grpc else index)}


def refused(kind, words, call, *arguments, **options):
    with pytest.raises(InferenceServerException) as caught:
        call(*arguments, **options)
    assert caught.value.status().removeprefix("StatusCode.") in STATUSES[kind], caught.value
    assert words in caught.value.message(), caught.value
    return True


def fetch(daemon, path, body=None, **headers):
    """Plain HTTP. Returns the status and the JSON."""
    connection = http.client.HTTPConnection(daemon.http, timeout=60)
    body = json.dumps(body) if isinstance(body, dict) else body
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    return response.status, json.loads(response.read())
