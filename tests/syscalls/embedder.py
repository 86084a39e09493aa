"""Serves embeddings for the shell tests, and prints the mount options that use it.

Its argument is a folder. Text with the word FAIL is refused. Text with the word SLOW makes the file
`waiting` there, and is answered once the file `go` is there too.
"""

import signal
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from text.mock_endpoint import MockEndpoint, Reply


def main(folder):
    endpoint = MockEndpoint(dimension=3)
    answer = endpoint.reply_to

    def reply_to(request):
        text = " ".join(request.body["input"])
        if "SLOW" in text:
            (folder / "waiting").touch()
            while not (folder / "go").exists():
                time.sleep(0.02)
        return Reply(400) if "FAIL" in text else answer(request)

    endpoint.reply_to = reply_to
    with endpoint:
        print(endpoint.mount_options(folder), flush=True)
        signal.pause()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
