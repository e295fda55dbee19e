"""The thread pool."""

import gc
import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import onert_py
from onert_py.backends.cpu import host
from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.backends.cpu.runtime.runner import SPINS
from onert_py.options import MAX_THREADS, Options
from tests.backends.cpu.machines import Setup
from tests.backends.opencl.networks import residual_block
from tests.support.cases import assert_same, random_values

PATIENCE = 60
"""Seconds. It only bounds a hang."""


@pytest.fixture(scope="module")
def case():
    return residual_block("int8", (2, 24, 9, 12))


@pytest.fixture(scope="module")
def expected(case):
    return onert_py.Session(case.model, "reference").run(case.inputs)


def started(case, threads):
    """A Session that has run once, and its workers."""
    setup, before = Setup(host.host_target().name, threads), set(threading.enumerate())
    with setup.installed():
        session = setup.session(case.model)
        session.run(case.inputs)
    workers = set(threading.enumerate()) - before
    assert len(workers) == threads - 1
    return session, workers


def is_asleep(thread):
    return Path(f"/proc/self/task/{thread.native_id}/stat").read_text().rpartition(")")[2].split()[0] == "S"


def await_sleep(workers):
    deadline = time.monotonic() + PATIENCE
    while not all(map(is_asleep, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("threads", [1, 2, 7, MAX_THREADS])
def test_any_number_of_threads_gives_the_same_bytes(case, expected, threads):
    session, _ = started(case, threads)
    for _ in range(20):
        assert_same(session.run(case.inputs), expected)


@pytest.mark.parametrize("sessions", [1, 4])
def test_concurrent_runs_keep_their_own_results(case, sessions):
    rng, reference = np.random.default_rng(0), onert_py.Session(case.model, "reference")
    inputs = [[random_values(rng, x.shape, x.dtype) for x in case.inputs] for _ in range(40)]
    runners = [started(case, 3)[0] for _ in range(sessions)]
    with ThreadPoolExecutor(4) as callers:
        futures = [callers.submit(runners[at % sessions].run, each) for at, each in enumerate(inputs)]
    for future, each in zip(futures, inputs):
        assert_same(future.result(), reference.run(each))


def test_streams_that_begin_together_wait_for_the_workers_to_start(case, expected, monkeypatch):
    setup, image = Setup(host.host_target().name, 3), CodeLibrary.__getitem__
    with setup.installed():
        session = setup.session(case.model)
        streams = [session.stream() for _ in range(4)]
    monkeypatch.setattr(CodeLibrary, "__getitem__", lambda *given: time.sleep(0.02) or image(*given))
    with ThreadPoolExecutor(4) as callers:
        for outputs in callers.map(lambda stream: stream.run(case.inputs), streams):
            assert_same(outputs, expected)


def test_a_system_that_allows_no_more_threads_only_costs_time(case, expected, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", Mock(side_effect=RuntimeError("can't start new thread")))
    setup = Setup(host.host_target().name, 3)
    with setup.installed():
        assert_same(setup.session(case.model).run(case.inputs), expected)


@pytest.mark.parametrize(("cores", "spins"), [(3, True), (2, False)])
def test_workers_spin_only_if_each_has_a_core(monkeypatch, cores, spins):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)))
    pool = Machine(host.host_target(), threads=3, cache_bytes=1 << 20, options=Options()).pool
    pool.start()
    assert pool.block[SPINS : SPINS + 8].any() == spins


def test_idle_workers_sleep_and_wake_for_the_next_run(case, expected):
    session, workers = started(case, 3)
    await_sleep(workers)
    clocks = [time.pthread_getcpuclockid(worker.ident) for worker in workers]
    used = list(map(time.clock_gettime_ns, clocks))
    assert_same(session.run(case.inputs), expected)
    await_sleep(workers)
    assert all(time.clock_gettime_ns(clock) > before for clock, before in zip(clocks, used))


@pytest.mark.parametrize("asleep", [False, True])
def test_workers_end_with_their_session(case, asleep):
    session, workers = started(case, 3)
    if asleep:
        await_sleep(workers)
    del session
    gc.collect()
    for worker in workers:
        worker.join(PATIENCE)
        assert not worker.is_alive()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_starts_workers_of_its_own(case, expected):
    session, _ = started(case, 3)

    def in_child():
        for _ in range(20):
            assert_same(session.run(case.inputs), expected)
        assert threading.active_count() == 3

    child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0
    assert_same(session.run(case.inputs), expected)
