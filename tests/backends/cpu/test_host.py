"""Reading the machine, from made-up system files."""

import os

import pytest

from onert_py.backends.cpu import host


@pytest.fixture
def system(tmp_path, monkeypatch):
    def install(files, allowed):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(allowed))

    for name, path in {"_CPUS": tmp_path, "_CGROUPS": tmp_path, "_OWN_CGROUP": tmp_path / "own"}.items():
        monkeypatch.setattr(host, name, path)
    return install


def capacities(*values):
    return {f"cpu{core}/cpu_capacity": value for core, value in enumerate(values)}


@pytest.mark.parametrize(
    ("files", "allowed", "threads"),
    [
        (capacities(*[414] * 4, *[1024] * 4), range(8), 4),
        (capacities(*[414] * 4, *[1024] * 4), range(3), 3),
        (capacities(*[280] * 4, *[855] * 3, 1024), range(8), 4),
        ({"own": "0::/", "cpu.max": "150000 100000"}, range(6), 2),
        ({"own": "1:net:/\n0::/a/b", "a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, range(6), 3),
        ({}, range(96), host.MAX_DEFAULT_THREADS),
    ],
)
def test_the_default_threads_are_the_big_cores_that_the_process_may_use(system, files, allowed, threads):
    system(files, allowed)
    assert host.default_threads() == threads


@pytest.mark.parametrize(("sharers", "siblings", "kib"), [("1", "1", 1024), ("f", "1", 256), ("01,01", "01,01", 1024)])
def test_cores_divide_a_shared_cache_but_the_threads_of_a_core_do_not(system, sharers, siblings, kib):
    files = {"cache/index2/size": "1024K", "cache/index2/shared_cpu_map": sharers, "topology/thread_siblings": siblings}
    system({f"cpu0/{name}": text for name, text in files.items()}, [0])
    assert host.cache_bytes.__wrapped__() == kib << 10


A55, A76 = "0x00000000412fd050", "0x00000000414fd0b1"


@pytest.mark.parametrize(("cores", "expected"), [([A76] * 4, True), ([A55, A55, A76, A76], False), ([], False)])
def test_code_is_tuned_for_big_cores_only_if_there_are_no_others(system, monkeypatch, cores, expected):
    system({f"cpu{core}/regs/identification/midr_el1": midr for core, midr in enumerate(cores)}, [2, 3])
    monkeypatch.setattr(host, "runnable_targets", lambda: [host.TARGETS["neon-dot"]])
    assert host.host_target().is_out_of_order == expected


@pytest.mark.parametrize(("vendor", "expected"), [("AuthenticAMD", True), ("GenuineIntel", False)])
def test_amd_cores_read_in_one_stream(tmp_path, monkeypatch, vendor, expected):
    (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nvendor_id\t: {vendor}\nflags\t\t: avx avx2\n")
    monkeypatch.setattr(host, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(host, "_cpu_info", host._cpu_info.__wrapped__)
    monkeypatch.setattr(host, "runnable_targets", lambda: [host.TARGETS["avx2"]])
    assert host.host_target().reads_in_one_stream == expected
