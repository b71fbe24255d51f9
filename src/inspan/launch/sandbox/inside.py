"""The first program in srt's sandbox: `inside.py FILE`. The file says what to run, and is then told how that ended.

srt itself gives exit code 0 for a program that SIGTERM has killed, and 1 for one that never ran.
"""

import json
import os
import signal
import subprocess
import sys


def main(path: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT):  # They are meant for the program.
        signal.signal(number, lambda *_: None)
    with open(path, "r+") as file:
        os.unlink(path)
        wanted = json.load(file)

        def tell(**news: object) -> None:
            file.seek(0)
            file.truncate()
            print(json.dumps(news), file=file, flush=True)

        tell(started=True)
        env = wanted["env"] | {name: os.environ[it] for name, it in wanted["from_srt"].items() if it in os.environ}
        try:
            tell(started=True, code=subprocess.call(wanted["argv"], env=env, cwd=wanted["workdir"]))
        except OSError as error:
            tell(error=[error.errno, error.strerror, error.filename])


if __name__ == "__main__":
    main(sys.argv[1])
