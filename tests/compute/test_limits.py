"""Limits of containers and SLURM, on made-up copies of the kernel's files."""

import os

import pytest

from mindflay import DataError
from mindflay.compute import limits
from mindflay.compute.parallel import job_count

MB = 2**20
VERSION_2 = "30 25 0:26 / {top} rw,nosuid shared:4 - cgroup2 cgroup2 rw"
VERSION_1 = "31 25 0:27 {root} {top}/memory rw - cgroup cgroup rw,memory\n"
VERSION_1 += "32 25 0:28 {root} {top}/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct"


@pytest.fixture
def system(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def build(mounts, groups, files, root="/"):
        (tmp_path / "mountinfo").write_text(mounts.format(top=tmp_path / "top", root=root))
        (tmp_path / "cgroup").write_text(groups)
        for name, content in files.items():
            (tmp_path / "top" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "top" / name).write_text(f"{content}\n")

    return build


def test_version_2_takes_the_tightest_enclosing_group(system):
    files = {
        "slurm/job/step/memory.max": "max",
        "slurm/job/memory.max": 300 * MB,
        "slurm/memory.max": 500 * MB,
        "slurm/other/memory.max": MB,
        "slurm/job/step/cpu.max": "max 100000",
        "slurm/cpu.max": "250000 100000",
    }
    system(VERSION_2, "0::/slurm/job/step\n", files)
    assert (limits.memory_limit(), job_count(None), job_count(8)) == (300 * MB, 3, 8)
    with pytest.raises(DataError, match="The work needs"):
        limits.require_memory(290 * MB, "The work", "")


@pytest.mark.parametrize(("root", "own"), [("/", "docker/abc/"), ("/docker/abc", "")])
def test_version_1_on_the_host_and_in_a_container(system, root, own):
    files = {
        f"memory/{own}task/memory.limit_in_bytes": 2**63 - 4096,
        f"memory/{own}memory.limit_in_bytes": 200 * MB,
        f"cpu,cpuacct/{own}task/cpu.cfs_quota_us": 400000,
        f"cpu,cpuacct/{own}task/cpu.cfs_period_us": 100000,
        f"cpu,cpuacct/{own}cpu.cfs_quota_us": -1,
        f"cpu,cpuacct/{own}cpu.cfs_period_us": 100000,
    }
    system(VERSION_1, "4:memory:/docker/abc/task\n3:cpu,cpuacct:/docker/abc/task\n1:name=systemd:/x\n", files, root)
    assert (limits.memory_limit(), job_count(None)) == (200 * MB, 4)


def test_slurm_without_control_groups(system, monkeypatch):
    assert job_count(None) == 64
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "6")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "50")
    assert (limits.memory_limit(), job_count(None)) == (300 * MB, 6)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    assert (limits.memory_limit(), job_count(None)) == (100 * MB, 2)
