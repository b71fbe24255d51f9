"""The first program in a sandbox with no network: `listen.py CHANNEL PORTS PROGRAM...`.

A socket belongs to the network in which it was made. This makes the proxy's there, and sends them to the keeper.
"""

import os
import signal
import socket
import sys


def main(channel: str, ports: str, *argv: str) -> None:
    listeners = [socket.create_server(("127.0.0.1", int(port))) for port in ports.split(",")]
    with socket.socket(fileno=int(channel)) as keeper:
        socket.send_fds(keeper, [b"."], [listener.fileno() for listener in listeners])
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the program would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        sys.exit(f"cannot start {argv[0]}: {error.strerror}")


if __name__ == "__main__":
    main(*sys.argv[1:])
