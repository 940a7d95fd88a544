"""The real server on a loopback port, in front of an intake that the test controls."""

import asyncio
import inspect
import socket
from contextlib import asynccontextmanager, closing

import aiohttp

from toolwitness.stream.telemetry import Telemetry
from toolwitness.web.app import Site, probe_routes
from toolwitness.web.intake.bodies import BodyReceiver, HeldBodies, Limits
from toolwitness.web.intake.otlp_grpc import GrpcReceiver
from toolwitness.web.intake.receivers import Receivers
from toolwitness.web.intake.routes import intake_routes
from toolwitness.web.server import run_behind


class Served:
    """Both the intake and the client."""

    def __init__(self):
        self.records, self.failure, self.problem = [], None, None
        self.stop, self.stopped = asyncio.Event(), False
        self.submitted, self.durable = asyncio.Event(), asyncio.Event()
        self.durable.set()

    async def run(self, stop):
        await stop.wait()
        self.stopped = True

    def trouble(self):
        return self.problem

    async def submit(self, records):
        assert not self.stopped
        if self.failure:
            raise self.failure
        self.submitted.set()
        await self.durable.wait()
        self.records += records

    async def post(self, body, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        async with self.client.post("/v1/events", data=body, headers=headers) as response:
            self.headers = response.headers
            return response.status, await response.json()

    async def get(self, path, **headers):
        async with self.client.get(path, headers=headers) as response:
            return response.status, await response.text()

    @asynccontextmanager
    async def upload(self, length):
        """A request that is under way, whose body the test writes."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        with closing(writer):
            head = f"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {length}"
            writer.write(f"{head}\r\n\r\n".encode())
            await reader.readuntil(b"100 Continue\r\n\r\n")
            yield reader, writer


def receivers_of(intake, token=None, telemetry=None, **limits):
    return Receivers([(token, BodyReceiver(intake, HeldBodies(Limits(**limits)), telemetry))])


def serving(token=None, grpc=False, **limits):
    """Runs an async test, which is given a Served as its first argument."""

    def decorate(test):
        async def run(arguments):
            served = Served()
            with socket.create_server(("127.0.0.1", 0)) as listener, closing(Telemetry("test")) as telemetry:
                served.telemetry = telemetry
                served.port = listener.getsockname()[1]
                receivers, second = receivers_of(served, token, telemetry, **limits), None
                if grpc:
                    second = GrpcReceiver(socket.create_server(("127.0.0.1", 0)), receivers, telemetry)
                    served.grpc = second.address
                site = Site(intake_routes(receivers) + probe_routes(served, telemetry), telemetry)
                running = asyncio.create_task(run_behind(served, site, listener, served.stop, second))
                async with asyncio.timeout(300), aiohttp.ClientSession(f"http://127.0.0.1:{served.port}") as client:
                    served.client = client
                    if grpc:
                        await served.get("/healthz")  # gRPC listens before HTTP answers
                    await test(served, **arguments)
                served.stop.set()
                await running

        def wrapper(**arguments):
            asyncio.run(run(arguments))

        signature = inspect.signature(test)
        wrapper.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
        return wrapper

    return decorate
