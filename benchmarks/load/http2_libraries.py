"""The least that a GET over HTTP/2 costs in each library: `http2_libraries.py LIBRARY URL`.

Each keeps 64 streams going on one cleartext connection, checks nothing but the status, and prints
its requests for each CPU-second. It runs in an environment of its own.
"""

import asyncio
import importlib
import socket
import sys
import time
from urllib.parse import urlsplit

REQUESTS, STREAMS = 20_000, 64


def sans_io(name, url):
    library, events = (
        importlib.import_module(f"{name}.connection"),
        importlib.import_module(f"{name}.events"),
    )
    unchecked = dict.fromkeys(
        (
            f"{verb}_{way}bound_headers"
            for verb in ("validate", "normalize")
            for way in ("in", "out")
        ),
        False,
    )
    client = library.H2Connection(
        importlib.import_module(f"{name}.config").H2Configuration(**unchecked)
    )
    client.initiate_connection()
    client.increment_flow_control_window(2**30)
    head = [
        (b":method", b"GET"),
        (b":scheme", b"http"),
        (b":authority", url.netloc.encode()),
        (b":path", url.path.encode()),
    ]
    sent = done = 0
    with socket.create_connection((url.hostname, url.port)) as connection:
        while done < REQUESTS:
            for sent in range(sent + 1, done + STREAMS + 1):  # noqa: B007, B020
                client.send_headers(client.get_next_available_stream_id(), head, end_stream=True)
            connection.sendall(client.data_to_send())
            for event in client.receive_data(connection.recv(1 << 18)):
                done += type(event) is events.StreamEnded
                assert type(event) is not events.ResponseReceived or event.headers[0][1] == b"200"


def pycurl(_, url):
    import pycurl as curl

    multi, done = curl.CurlMulti(), 0
    for _ in range(STREAMS):
        handle = curl.Curl()
        handle.setopt(curl.URL, url.geturl())
        handle.setopt(curl.HTTP_VERSION, curl.CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE)
        handle.setopt(curl.PIPEWAIT, 1)
        handle.setopt(curl.WRITEFUNCTION, len)
        multi.add_handle(handle)
    while done < REQUESTS:
        multi.perform()
        _, ended, failed = multi.info_read()
        assert not failed, failed
        for handle in ended:
            assert handle.getinfo(curl.RESPONSE_CODE) == 200
            multi.remove_handle(handle)
            multi.add_handle(handle)
        done += len(ended)
        if not ended:
            multi.select(0.1)


def pyreqwest(_, url):
    import uvloop
    from pyreqwest.client import ClientBuilder

    async def stream(client, address):
        for _ in range(REQUESTS // STREAMS):
            answer = await client.get(address).build().send()
            assert answer.status == 200
            await answer.bytes()

    async def main():
        async with ClientBuilder().http2(True).http2_prior_knowledge().no_proxy().build() as client:
            await asyncio.gather(*(stream(client, url.geturl()) for _ in range(STREAMS)))

    uvloop.run(main())


LIBRARIES = {"h2": sans_io, "jh2": sans_io, "pycurl": pycurl, "pyreqwest": pyreqwest}

if __name__ == "__main__":
    began = time.process_time()
    LIBRARIES[sys.argv[1]](sys.argv[1], urlsplit(sys.argv[2]))
    print(REQUESTS / (time.process_time() - began))
