"""The program of a local worker, whose standard input and output lead to the main process."""

import os
import pickle
import queue
import sys
import threading


def main(rank: int, size: int) -> None:
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a user's code prints must not pass for a message
    messages = queue.SimpleQueue[bytes]()

    def listen() -> None:
        try:
            while True:
                messages.put(pickle.load(incoming))
        finally:
            os._exit(0)  # the main process has gone, whatever this one is busy with

    def ask(message: bytes) -> bytes:
        pickle.dump(message, outgoing)
        outgoing.flush()
        return messages.get()

    threading.Thread(target=listen, daemon=True).start()
    # Only now, because these take seconds.
    from agents.training.distributed import WorkerGroup
    from agents.training.trainer import work

    work(WorkerGroup(rank, size, ask), messages.get())


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
