"""An identity provider, made of PyJWT.

provider.py keys FOLDER       makes private keys, and for each NAME.pem and NAME.jwk with its public half
provider.py sign FOLDER       prints a token for each {key, alg, claims, headers} of the JSON list on its input
provider.py serve PORT FILE   answers with FILE, unless that says "hang" or "fail", and notes each call in FILE.calls
"""
import http.server
import json
import pathlib
import sys
import time
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, ed448, rsa


def make_keys(folder: pathlib.Path) -> None:
    keys: list[tuple[str, str, Any]] = [
        ("rsa", "RS256", rsa.generate_private_key(65537, 2048)),
        ("weak", "RS256", rsa.generate_private_key(65537, 1024)),
        ("p256", "ES256", ec.generate_private_key(ec.SECP256R1())),
        ("next", "ES256", ec.generate_private_key(ec.SECP256R1())),
        ("p384", "ES384", ec.generate_private_key(ec.SECP384R1())),
        ("p521", "ES512", ec.generate_private_key(ec.SECP521R1())),
        ("ed25519", "EdDSA", ed25519.Ed25519PrivateKey.generate()),
        ("ed448", "EdDSA", ed448.Ed448PrivateKey.generate()),
    ]
    pem = serialization.Encoding.PEM
    for name, algorithm, key in keys:
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        (folder / name).write_bytes(private)
        public = key.public_key()
        (folder / f"{name}.pem").write_bytes(public.public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))
        jwk = json.loads(jwt.algorithms.get_default_algorithms()[algorithm].to_jwk(public))
        (folder / f"{name}.jwk").write_text(json.dumps(jwk | {"kid": name}))
    (folder / "secret").write_text("a secret that is long enough for each of the three HMAC forms, even the last")


def sign(folder: pathlib.Path) -> None:
    # PyJWT refuses a public key as a secret, which is what a forger uses.
    setattr(jwt.algorithms.HMACAlgorithm, "prepare_key", lambda _, key: key)
    for order in json.load(sys.stdin):
        key: Any = (folder / order["key"]).read_bytes() if order["key"] else None
        print(jwt.encode(order["claims"], key, order["alg"], order.get("headers")))


class KeyServer(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        file = pathlib.Path(sys.argv[3])
        with open(f"{file}.calls", "a") as calls:
            calls.write(".")
        while (text := file.read_bytes()) in (b"hang", b""):
            time.sleep(0.01)
        self.send_response(500 if text == b"fail" else 200)
        self.end_headers()
        self.wfile.write(text)


if sys.argv[1] == "serve":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), KeyServer)
    print("listening", flush=True)
    server.serve_forever()
else:
    {"keys": make_keys, "sign": sign}[sys.argv[1]](pathlib.Path(sys.argv[2]))
