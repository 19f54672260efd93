import io
import json
import unittest

import api


def ask(method, path, body=None, **headers):
    content, answered = json.dumps(body).encode(), []
    request = {"REQUEST_METHOD": method, "PATH_INFO": path, "CONTENT_LENGTH": len(content)}
    request |= {"wsgi.input": io.BytesIO(content), **headers}
    [reply] = api.app(request, lambda *given: answered.extend(given))
    return int(answered[0][:3]), json.loads(reply), dict(answered[1])


def log_in(password="demo-password"):
    return ask("POST", "/login", {"name": "demo", "password": password})


class Logins(unittest.TestCase):
    def test_a_login_opens_the_notes(self):
        proof = {"HTTP_COOKIE": log_in()[2]["Set-Cookie"].split(";")[0]}
        assert ask("GET", "/notes", **proof)[:2] == (200, ["Water the plants."])

    def test_a_wrong_password_is_refused(self):
        assert log_in("guess")[0] == 401

    def test_the_notes_need_a_login(self):
        assert ask("GET", "/notes")[0] == 401
