"""An OpenID Connect provider on loopback. It holds its client to the protocol, and can be made to misbehave."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import ECKey

CLIENT_ID, CLIENT_SECRET = "mitostudy", "the-clients-secret"


def new_key(name="first"):
    return ECKey.generate_key("P-256", {"kid": name})


class Provider:
    def __init__(self):
        self._server = HTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"provider": self}))
        self.issuer = f"http://127.0.0.1:{self._server.server_port}/hospital"
        self.published_key = self.signing_key = new_key()
        self.secret_goes_by = "client_secret_basic"
        # Who is signed in there: what the ID token says, and what the userinfo endpoint adds.
        self.claims, self.userinfo = {}, {}
        self.asked = None
        self._grants = {}
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def configuration(self):
        endpoints = {f"{name}_endpoint": f"{self.issuer}/{name}" for name in ("authorization", "token", "userinfo")}
        return endpoints | {
            "issuer": self.issuer,
            "jwks_uri": f"{self.issuer}/keys",
            "id_token_signing_alg_values_supported": ["ES256", "none"],
            "token_endpoint_auth_methods_supported": [self.secret_goes_by],
        }

    def authorise(self, query):
        assert (query["client_id"], query["response_type"], query["code_challenge_method"]) == (
            CLIENT_ID,
            "code",
            "S256",
        )
        self.asked, code = query, secrets.token_hex(8)
        self._grants[code] = query, self.claims
        return f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"

    def trade(self, form, authorization):
        query, claims = self._grants.pop(form["code"], ({}, {}))
        challenge = _encoded(hashlib.sha256(form["code_verifier"].encode()).digest())
        if self.secret_goes_by == "client_secret_post":
            is_client = form.get("client_secret") == CLIENT_SECRET
        else:
            is_client = authorization == "Basic " + base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if not is_client or (query.get("code_challenge"), query.get("redirect_uri")) != (
            challenge,
            form["redirect_uri"],
        ):
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 60, "nonce": query["nonce"]} | claims
        if self.signing_key:
            token = jwt.encode({"alg": "ES256", "kid": self.signing_key.kid}, claims, self.signing_key)
        else:
            token = ".".join(_encoded(json.dumps(part).encode()) for part in ({"alg": "none"}, claims)) + "."
        return 200, {"access_token": "access", "token_type": "Bearer", "id_token": token}


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class _Handler(BaseHTTPRequestHandler):
    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        url, provider = urlsplit(self.path), self.provider
        match url.path.removeprefix("/hospital/"):
            case ".well-known/openid-configuration":
                self.answer(200, provider.configuration())
            case "keys":
                self.answer(200, {"keys": [provider.published_key.as_dict(private=False)]})
            case "authorization":
                self.answer(302, {}, Location=provider.authorise(dict(parse_qsl(url.query))))
            case "userinfo" if self.headers["Authorization"] == "Bearer access":
                self.answer(200, {"sub": provider.claims["sub"]} | provider.userinfo)
            case _:
                self.answer(404, {})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.answer(*self.provider.trade(form, self.headers["Authorization"]))

    def log_message(self, *_):
        pass
