"""Starts waiting jobs in this web process's children, fairly between clinics and users."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event, Lock, Thread, Timer
from time import monotonic
from typing import Any
from weakref import WeakValueDictionary

from channels.db import database_sync_to_async
from django.conf import settings
from django.db import close_old_connections, connection
from django.db.models import F

from structip_web.common.priority import EXPORT_NICE_INCREMENT, lower_priority
from structip_web.interaction.background.execution import execute_job
from structip_web.interaction.background.fair_executor import FairExecutor
from structip_web.interaction.background.processes import JobProcess
from structip_web.interaction.background.records import clean_up_jobs, delete_job_blobs, fail_jobs
from structip_web.interaction.models import UNFINISHED_JOB_STATUSES, Job
from structip_web.interaction.scheduling import RENEWAL_INTERVAL_SECONDS, RoundRobin, compute_lease_expiry

logger = logging.getLogger(__name__)
POLL_INTERVAL_SECONDS = 1  # for changes made by other processes
IDLE_PROCESS_TIMEOUT_SECONDS = 900
CALL_TIMEOUT_SECONDS = 60
CALL_QUEUE = "call"
# These queues share their processes. Each other queue has its own, so that a long job occupies none of them.
SHORT_JOB_QUEUES = (Job.Queue.INTERACTIVE, Job.Queue.SMALL_UPLOAD, CALL_QUEUE)
KILLED_MESSAGE = "The server's process for this stopped, probably for lack of memory. Its log may have details."


@dataclass
class JobSelector:
    """Claims the jobs of `queue`. Clinics take turns, as do their users, and a user runs one job at a time."""

    queue: str
    clinic_turns: RoundRobin[int] = field(default_factory=RoundRobin)
    user_turns: RoundRobin[int] = field(default_factory=RoundRobin)

    def claim_job(self) -> Job | None:
        jobs = Job.objects.filter(queue=self.queue)
        busy_user_ids = jobs.filter(status=Job.Status.RUNNING).values("user")
        waiting_jobs = jobs.filter(status=Job.Status.WAITING).exclude(user__in=busy_user_ids)
        waiting_jobs = waiting_jobs.order_by(F("case__priority").desc(nulls_last=True), "pk")
        while candidates := list(waiting_jobs.only("key", "clinic", "user", "case")):
            clinic_id = self.clinic_turns.select_key(job.clinic_id for job in candidates)
            candidates = [job for job in candidates if job.clinic_id == clinic_id]
            user_id = self.user_turns.select_key(job.user_id for job in candidates)
            job = next(job for job in candidates if job.user_id == user_id)
            unclaimed_job = jobs.filter(pk=job.pk, status=Job.Status.WAITING)
            if unclaimed_job.update(status=Job.Status.RUNNING, lease=compute_lease_expiry()):
                return job
        return None


@dataclass
class ProcessPool:
    """The processes that are running the jobs of one queue."""

    selector: JobSelector
    busy_processes: dict[int, JobProcess] = field(default_factory=dict)  # by the job's primary key


class JobRunner:
    """A thread that starts, supervises and cancels jobs."""

    def __init__(self) -> None:
        self._pools = [ProcessPool(JobSelector(queue)) for queue in Job.Queue.values]
        self._idle_processes: list[JobProcess] = []  # shared by the queues; the most recently used is first
        self._completions: WeakValueDictionary[int, Future[None]] = WeakValueDictionary()
        self._lock, self._wake_event = Lock(), Event()
        self._thread = Thread(target=self._run_forever, name="jobs", daemon=True)
        self._call_executor = FairExecutor[int](settings.JOB_PROCESS_COUNT, "call")
        self._next_maintenance_time = 0.0

    def wake(self) -> None:
        """Make the thread look for changes at once. The first call starts it."""
        with self._lock:
            if not self._thread.is_alive():
                self._thread.start()
        self._wake_event.set()

    async def wait_for_job(self, job_id: int) -> None:
        """Return when the job has finished or has been deleted. No thread is held meanwhile."""
        completion = self._completions.setdefault(job_id, Future())
        local_completion = asyncio.wrap_future(completion)
        unfinished_job = Job.objects.filter(pk=job_id, status__in=UNFINISHED_JOB_STATUSES)
        while not completion.done() and await database_sync_to_async(unfinished_job.exists)():
            await asyncio.wait([local_completion], timeout=POLL_INTERVAL_SECONDS)

    def submit_call[T](self, clinic_id: int, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Call `function` in a job process, which is killed after CALL_TIMEOUT_SECONDS. Clinics take turns."""

        def run_call() -> T:
            with self._lock:
                process = self._acquire_process(CALL_QUEUE)
            timer = Timer(CALL_TIMEOUT_SECONDS, process.kill)
            timer.start()
            try:
                return process.call_function(function, *arguments)
            finally:
                timer.cancel()
                self._release_process(process)

        return self._call_executor.submit_call(clinic_id, run_call)

    def _run_forever(self) -> None:
        while True:
            self._wake_event.clear()
            try:
                self._supervise_jobs()
                waiting_queues = set(Job.objects.filter(status=Job.Status.WAITING).values_list("queue", flat=True))
                for pool in self._pools:
                    if pool.selector.queue in waiting_queues:
                        self._start_jobs(pool)
                self._start_spare_process()
            except Exception:
                logger.exception("Could not schedule jobs")
            close_old_connections()
            self._wake_event.wait(min(POLL_INTERVAL_SECONDS, RENEWAL_INTERVAL_SECONDS))

    def _supervise_jobs(self) -> None:
        """Renew the leases of running jobs, and kill the processes that are idle or whose job was cancelled."""
        with self._lock:
            job_ids = {job_id for pool in self._pools for job_id in pool.busy_processes}
        own_jobs = Job.objects.filter(pk__in=job_ids).exclude(lease=None)
        stopped_ids = job_ids - set(own_jobs.values_list("pk", flat=True))
        with self._lock:
            for pool in self._pools:
                for job_id in stopped_ids & pool.busy_processes.keys():
                    pool.busy_processes[job_id].kill()
            min_end_time = monotonic() - IDLE_PROCESS_TIMEOUT_SECONDS  # an unused process has no memory to free
            self._close_idle_processes(lambda process: bool(process.last_queue) and process.job_end_time < min_end_time)
        if monotonic() >= self._next_maintenance_time:
            self._next_maintenance_time = monotonic() + RENEWAL_INTERVAL_SECONDS
            own_jobs.update(lease=compute_lease_expiry())
            clean_up_jobs(job_ids)

    def _start_jobs(self, pool: ProcessPool) -> None:
        while len(pool.busy_processes) < settings.JOB_PROCESS_COUNT and (job := pool.selector.claim_job()):
            with self._lock:
                process = pool.busy_processes[job.pk] = self._acquire_process(pool.selector.queue)
            Thread(target=self._run_job, args=[pool, process, job], daemon=True).start()

    def _acquire_process(self, queue: str) -> JobProcess:
        """Return an idle process, preferably one with the caches of `queue`, or else a new one."""
        self._close_idle_processes(lambda process: not process.is_alive)
        if candidates := self._get_idle_processes(queue):
            process = max(candidates, key=lambda each: (each.last_queue == queue, bool(each.last_queue)))
            self._idle_processes.remove(process)
        else:
            process = JobProcess()
        process.last_queue = queue
        return process

    def _release_process(self, process: JobProcess) -> None:
        with self._lock:
            self._idle_processes.insert(0, process)
            self._close_idle_processes(lambda each: not each.is_alive)

    def _get_idle_processes(self, queue: str) -> list[JobProcess]:
        """Return the idle processes that may run a job of `queue`."""
        sharing_queues = SHORT_JOB_QUEUES if queue in SHORT_JOB_QUEUES else (queue,)
        return [process for process in self._idle_processes if process.last_queue in (None, *sharing_queues)]

    def _start_spare_process(self) -> None:
        """Keep a process ready for a short job and for an export, so that neither waits for its imports."""
        with self._lock:
            if not all(map(self._get_idle_processes, (Job.Queue.INTERACTIVE, Job.Queue.EXPORT))):
                self._idle_processes.append(JobProcess())

    def _close_idle_processes(self, predicate: Callable[[JobProcess], bool]) -> None:
        for process in list(filter(predicate, self._idle_processes)):
            self._idle_processes.remove(process)
            process.close()

    def _run_job(self, pool: ProcessPool, process: JobProcess, job: Job) -> None:
        has_returned = False
        with suppress(ChildProcessError):
            if pool.selector.queue == Job.Queue.EXPORT and not process.job_end_time:  # before its first job
                process.call_function(lower_priority, EXPORT_NICE_INCREMENT)
            process.call_function(execute_job, job.pk)
            has_returned = True
        with self._lock:
            del pool.busy_processes[job.pk]
        self._release_process(process)
        try:
            if not has_returned:
                fail_jobs(Job.objects.filter(pk=job.pk, status=Job.Status.RUNNING), 500, KILLED_MESSAGE)
                if not Job.objects.filter(pk=job.pk, status=Job.Status.SUCCEEDED).exists():
                    delete_job_blobs([job])
        finally:
            connection.close()
            if completion := self._completions.pop(job.pk, None):
                completion.set_result(None)
            self.wake()


runner = JobRunner()
