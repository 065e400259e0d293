"""Run by Locust, in its own environment."""

import itertools
import os
import ssl

from locust import FastHttpUser

SERIALS = itertools.count()
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
TLS.check_hostname, TLS.verify_mode = False, ssl.CERT_NONE


def get(user):
    user.client.get("/profile")


def traced(user):
    user.client.get("/traced")


def post(user):
    name = f"user{next(SERIALS)}"
    body = f'{{"username":"{name}","email":"{name}@example.invalid","age":30}}'
    return user.client.post("/users", data=body, headers={"Content-Type": "application/json"})


def chain(user):
    user.client.delete(f"/users/{post(user).json()['id']}", name="/users/{id}")


class Client(FastHttpUser):
    # Or each user would read the whole trust store first, which takes seconds in all.
    ssl_context_factory = staticmethod(lambda cafile=None: TLS)
    tasks = [{"get": get, "traced": traced, "post": post, "chain": chain}[os.environ["WORKLOAD"]]]
