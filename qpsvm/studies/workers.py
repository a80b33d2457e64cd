"""Handing runs to sandboxes, on this machine or on a Dask cluster."""

import threading
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from queue import SimpleQueue

from qpsvm.common.extras import needing
from qpsvm.problems.status import Status
from qpsvm.studies.content import Content
from qpsvm.studies.measuring import LOST, ended_early, perform
from qpsvm.studies.run import Run, Task
from qpsvm.studies.sandbox import Sandbox
from qpsvm.studies.store import Row

Finished = Generator[tuple[Run, Row], None, None]


def run_locally(runs: Sequence[Run], jobs: int) -> Finished:
    sandboxes = [Sandbox() for _ in range(jobs)]
    idle: SimpleQueue[Sandbox] = SimpleQueue()
    for sandbox in sandboxes:
        idle.put(sandbox)

    def in_idle_sandbox(run: Run) -> Row:
        sandbox = idle.get()
        try:
            return perform(run.task, run.content, sandbox)
        finally:
            idle.put(sandbox)

    threads = ThreadPoolExecutor(jobs)
    try:
        futures = {threads.submit(in_idle_sandbox, run): run for run in runs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        for sandbox in sandboxes:
            sandbox.abandon()
        threads.shutdown(cancel_futures=True)
        for sandbox in sandboxes:
            sandbox.close()


def run_on_cluster(runs: Sequence[Run], address: str) -> Finished:
    with needing("cluster"):
        import distributed
    try:
        client = distributed.Client(address, set_as_default=False)
    except OSError as error:
        raise ValueError(f"No Dask scheduler answers at {address}.") from error
    with client:
        # Scattered data would die with its worker. As a task's result, it is made again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            distinct = {run.content.digest: run.content for run in runs}
            shared = {
                digest: client.submit(_same, content, key=f"content-{digest}")
                for digest, content in distinct.items()
            }
        futures = {
            client.submit(_on_worker, run.task, shared[run.content.digest], pure=False): run
            for run in runs
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            run = futures.pop(future)
            try:
                row = future.result()
            except distributed.KilledWorker:
                row = ended_early(run.task, Status.failed, LOST, "Its Dask workers kept dying.")
            except CancelledError as error:
                raise ConnectionError(
                    f"The scheduler at {address} dropped the study. Run it again to go on."
                ) from error
            yield run, row


def _same(content: Content) -> Content:
    return content


_this_thread = threading.local()


def _on_worker(task: Task, content: Content) -> Row:
    if not hasattr(_this_thread, "sandbox"):
        _this_thread.sandbox = Sandbox()
    return perform(task, content, _this_thread.sandbox)
