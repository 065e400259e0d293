"""Run by Locust, in its own environment."""

import itertools
import os

from locust import FastHttpUser

SERIALS = itertools.count()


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
    tasks = [{"get": get, "traced": traced, "post": post, "chain": chain}[os.environ["WORKLOAD"]]]
