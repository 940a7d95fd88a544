"""The gateway as a process: by itself until it is stopped, or round one command."""

import asyncio
import os
import resource
import signal
import socket
import subprocess
from collections.abc import Callable
from contextlib import suppress

from toolwitness.errors import UserError
from toolwitness.gateway.environments import Launch
from toolwitness.gateway.server import Gateway

_PASSED_ON = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_AFTER_THE_COMMAND_SECONDS = 2  # for what it has left running
_MOST_FILES = 2**16


def run_until_stopped(gateway: Gateway, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    async def run() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()

        def on_signal(number: int) -> None:
            if number == signal.SIGINT:
                signal.signal(number, signal.SIG_DFL)  # a second Ctrl-C does not wait
            stop.set()

        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, on_signal, number)
        async with gateway.serving(listener):
            on_ready()
            await stop.wait()

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # each stream takes two files, and 1,024 are usual
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard % 2**63, _MOST_FILES)), hard))
    asyncio.run(run())


def run_round(gateway: Gateway, listener: socket.socket, launch: Launch, *, to_stderr: bool) -> int:
    """The command's exit status, as a shell gives it. `to_stderr` keeps its output out of ours."""

    async def run() -> int:
        async with gateway.serving(listener, _AFTER_THE_COMMAND_SECONDS):

            def pass_on(number: int) -> None:
                if number in _PASSED_ON or not _is_in_foreground():  # else the terminal has told the command too
                    process.send_signal(number)

            # Before the command starts, or an early signal would end only the gateway, and leave the command running.
            for number in (*_PASSED_ON, *_FROM_THE_KEYBOARD):
                asyncio.get_running_loop().add_signal_handler(number, pass_on, number)
            try:
                process = subprocess.Popen(
                    launch.command, env=launch.environment, close_fds=False, stdout=2 if to_stderr else None
                )
            except OSError as error:
                raise UserError(f"{launch.command[0]} cannot be run: {error.strerror}.") from None
            return await asyncio.to_thread(process.wait)

    status = asyncio.run(run())
    return 128 - status if status < 0 else status


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
