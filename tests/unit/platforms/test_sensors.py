"""Sensors, against stubs of the vendors' modules and of sysfs."""

import os
import sys
from types import SimpleNamespace
from unittest import mock

import pynvml
import pytest

from pytest_rocrand_tune.platforms import probes, sensors
from pytest_rocrand_tune.platforms.device import Device
from pytest_rocrand_tune.platforms.probes import Nvml
from pytest_rocrand_tune.platforms.sensors import GpuSensor, open_sensor

ADDRESS = "0000:c1:00.0"


def device(arch, address=ADDRESS):
    return Device(arch, "card", 0, 64, 64, 1024, 2**20, "driver", address)


def figures(sensor):
    reading = sensor.read()
    return reading["celsius"], reading["core_mhz"], reading["memory_mhz"], reading["throttled"]


@pytest.fixture(autouse=True)
def sysfs(tmp_path, monkeypatch):
    """Hide this machine's own sensors, and return a function that writes sysfs files."""
    monkeypatch.setattr(probes, "SYSFS", tmp_path)
    monkeypatch.setitem(sys.modules, "amdsmi", None)
    monkeypatch.setitem(sys.modules, "pynvml", None)
    monkeypatch.setattr(sensors, "_in_container", lambda: False)

    def write(folder, **files):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (tmp_path / folder / name).write_text(f"{value}\n")

    return write


@pytest.fixture
def nvml(sysfs, monkeypatch):
    """Return the real pynvml module, with the functions that we call replaced by mocks."""
    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByPciBusId": {ADDRESS: "handle"}.__getitem__,
        "nvmlDeviceGetTemperatureV": lambda handle, kind: 44,
        "nvmlDeviceGetTemperature": lambda handle, kind: 45,
        "nvmlDeviceGetClockInfo": lambda handle, kind: {1: 1980, 2: 3201}[kind],
        "nvmlDeviceGetCurrentClocksEventReasons": lambda handle: (
            pynvml.nvmlClocksEventReasonGpuIdle
            | pynvml.nvmlClocksEventReasonSwPowerCap
            | pynvml.nvmlClocksEventReasonSwThermalSlowdown
        ),
        "nvmlDeviceGetCurrentClocksThrottleReasons": lambda handle: 0,
        "nvmlDeviceGetComputeRunningProcesses": None,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, mock.Mock(side_effect=answer))
    monkeypatch.setitem(sys.modules, "pynvml", pynvml)
    return pynvml


@pytest.fixture
def amdsmi(sysfs, monkeypatch):
    class SmiError(Exception):
        pass

    def temperature(handle, kind, metric):
        if kind not in module.temperatures:
            raise SmiError("AMDSMI_STATUS_NOT_SUPPORTED")
        return module.temperatures[kind]

    module = SimpleNamespace(
        temperatures={"edge": 41, "hotspot": 52},
        clocks={"gfx": {"clk": 2100}, "mem": {"cur_clk": 1300}},
        metrics={"throttle_status": "N/A", "ppt_residency_acc": 7, "hbm_thm_residency_acc": "N/A"},
        AmdSmiException=SmiError,
        AmdSmiTemperatureType=SimpleNamespace(EDGE="edge", HOTSPOT="hotspot"),
        AmdSmiTemperatureMetric=SimpleNamespace(CURRENT="current"),
        AmdSmiClkType=SimpleNamespace(GFX="gfx", MEM="mem"),
        amdsmi_init=lambda: None,
        amdsmi_get_processor_handle_from_bdf={ADDRESS: "handle"}.__getitem__,
        amdsmi_get_temp_metric=temperature,
        amdsmi_get_clock_info=lambda handle, kind: module.clocks[kind],
        amdsmi_get_gpu_metrics_info=lambda handle: dict(module.metrics),
        amdsmi_get_gpu_process_list=lambda handle: [{"pid": -5}, {"pid": -6}],
    )
    monkeypatch.setitem(sys.modules, "amdsmi", module)
    monkeypatch.setattr(sensors, "_FRESH_SECONDS", 0)
    return module


@pytest.mark.parametrize("arch", ["cpu", "sm_90", "gfx942"])
@pytest.mark.parametrize("address", [ADDRESS, ""])
def test_without_a_probe_every_figure_is_missing(arch, address):
    sensor = open_sensor(device(arch, address))
    assert (sensor.name, sensor.expected) == ("none", arch != "cpu")
    assert figures(sensor) == (None, None, None, [])
    assert sensor.other_processes([1]) == []


def test_nvml_finds_the_device_by_its_address(nvml):
    sensor = open_sensor(device("sm_90", ADDRESS.upper()))
    assert sensor.name == "NVML"
    assert figures(sensor) == (44, 1980, 3201, ["power cap", "temperature"])
    assert open_sensor(device("sm_90", "0000:01:00.0")).name == "none"


def test_nvml_uses_the_old_names_with_an_old_driver(nvml):
    missing = nvml.NVMLError(nvml.NVML_ERROR_FUNCTION_NOT_FOUND)
    nvml.nvmlDeviceGetTemperatureV.side_effect = missing
    nvml.nvmlDeviceGetCurrentClocksEventReasons.side_effect = missing
    assert figures(open_sensor(device("sm_90"))) == (45, 1980, 3201, [])


def test_a_refused_query_loses_only_its_own_figure(nvml):
    refused = nvml.NVMLError(nvml.NVML_ERROR_NO_PERMISSION)
    nvml.nvmlDeviceGetClockInfo.side_effect = refused
    nvml.nvmlDeviceGetComputeRunningProcesses.side_effect = refused
    sensor = open_sensor(device("sm_90"))
    assert figures(sensor)[:3] == (44, None, None)
    assert sensor.other_processes([]) == []


def test_the_driver_is_asked_at_most_ten_times_a_second(nvml):
    clock = mock.Mock(return_value=0.0)
    sensor = GpuSensor(Nvml(device("sm_90")), clock)
    nvml.nvmlDeviceGetTemperatureV.side_effect = lambda handle, kind: 60
    clock.return_value = 0.09
    sensor.read()["throttled"].clear()  # a caller's change must not reach the next reading
    assert figures(sensor) == (44, 1980, 3201, ["power cap", "temperature"])
    clock.return_value = 0.11
    assert sensor.read()["celsius"] == 60


@pytest.mark.parametrize(
    ("container", "listed", "others"),
    [
        (False, [-7], []),
        (False, [-7, -20], [-20]),
        (False, [-20], [-20]),
        (True, [], []),
        (True, [-10], []),
        (True, [-10, -20], [-20]),
        (True, [-7, -20], [-20]),
    ],
)
def test_our_worker_is_not_taken_for_another_user(nvml, monkeypatch, container, listed, others):
    # The ids are negative so that none can be this process's own.
    monkeypatch.setattr(sensors, "_in_container", lambda: container)
    processes = [SimpleNamespace(pid=pid) for pid in listed]
    nvml.nvmlDeviceGetComputeRunningProcesses.return_value = processes
    assert open_sensor(device("sm_90")).other_processes([-7]) == others


def test_amd_smi_is_preferred_to_sysfs(amdsmi, sysfs):
    sysfs(f"bus/pci/devices/{ADDRESS}/hwmon/hwmon3", temp1_input=39000)
    sensor = open_sensor(device("gfx90a"))
    assert sensor.name == "AMD SMI"
    assert figures(sensor) == (41, 2100, 1300, [])
    assert sensor.other_processes([-5]) == [-6]


@pytest.mark.parametrize("edge", [{}, {"edge": 0}])
def test_amd_smi_reads_the_hotspot_of_a_card_with_no_edge_sensor(amdsmi, edge):
    amdsmi.temperatures = {"hotspot": 52, **edge}
    amdsmi.clocks["mem"] = {"clk": "N/A"}
    assert figures(open_sensor(device("gfx942"))) == (52, 2100, None, [])


def test_amd_smi_reports_throttling_since_the_last_reading(amdsmi):
    sensor = open_sensor(device("gfx942"))
    amdsmi.metrics["ppt_residency_acc"] += 3
    assert sensor.read()["throttled"] == ["power cap"]
    assert sensor.read()["throttled"] == []
    amdsmi.metrics["throttle_status"] = True
    assert sensor.read()["throttled"] == ["reason not given"]


@pytest.mark.parametrize("channel", ["temp1_input", "temp2_input"])
def test_sysfs_is_used_when_amd_smi_has_no_temperature(amdsmi, sysfs, channel):
    amdsmi.temperatures = {}
    files = {channel: 43500, "freq1_input": 2_100_000_000, "freq2_input": 1_300_000_000}
    sysfs(f"bus/pci/devices/{ADDRESS}/hwmon/hwmon3", temp3_input=37000, **files)
    sysfs("bus/pci/devices/0000:03:00.0/hwmon/hwmon0", temp1_input=99000)
    sensor = open_sensor(device("gfx942"))
    assert sensor.name == "amdgpu sysfs"
    assert figures(sensor) == (43.5, 2100, 1300, [])


@pytest.mark.parametrize(
    ("arch", "reasons"), [("gfx1030", ["reason not given"]), ("gfx1100", []), ("gfx1201", [])]
)
def test_the_flag_that_rdna3_and_rdna4_always_set_is_not_throttling(amdsmi, arch, reasons):
    amdsmi.metrics = {"throttle_status": True}
    assert open_sensor(device(arch)).read()["throttled"] == reasons


def write_queues(sysfs, queues):
    """Give each process a queue on a GPU. The GPU with id 111 is the one at ADDRESS."""
    for node, (location, gpu_id) in enumerate([(0, 0), (0xC100, 111), (0x0300, 222)]):
        properties = f"simd_count 4\nlocation_id {location}\ndomain 0"
        sysfs(f"class/kfd/kfd/topology/nodes/{node}", properties=properties, gpu_id=gpu_id)
    for pid, gpu_id in queues.items():
        sysfs(f"class/kfd/kfd/proc/{pid}/queues/0", gpuid=gpu_id)


@pytest.mark.parametrize("neighbours", [[], [9_000_001]])
@pytest.mark.parametrize("smi_lists_the_caller", [False, True])
def test_other_users_of_the_gpu_are_counted_correctly_in_a_container(
    amdsmi, sysfs, monkeypatch, neighbours, smi_lists_the_caller
):
    monkeypatch.setattr(sensors, "_in_container", lambda: True)
    caller, worker = 9_000_002, 9_000_003  # as the host knows them
    listed = [*neighbours, worker, *([caller] if smi_lists_the_caller else [])]
    amdsmi.amdsmi_get_gpu_process_list = lambda handle: [{"pid": pid} for pid in listed]
    write_queues(sysfs, dict.fromkeys([*neighbours, worker], 111))
    sysfs(f"class/kfd/kfd/proc/{caller}/queues")
    assert open_sensor(device("gfx942")).other_processes([-7, os.getpid()]) == neighbours


def test_sysfs_lists_only_processes_with_a_queue_on_this_gpu(sysfs):
    sysfs(f"bus/pci/devices/{ADDRESS}/hwmon/hwmon3", temp1_input=39000)
    write_queues(sysfs, {9_000_001: 111, 9_000_002: 111, 9_000_003: 222})
    assert open_sensor(device("gfx942")).other_processes([9_000_001]) == [9_000_002]


def test_amd_smi_is_taken_from_the_rocm_that_is_installed(tmp_path, monkeypatch):
    package = tmp_path / "rocm/share/amd_smi/amdsmi"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(
        "amdsmi_init = list\n"
        "amdsmi_get_processor_handle_from_bdf = str\n"
        "amdsmi_get_gpu_metrics_info = lambda handle: {'throttle_status': 1}\n"
    )
    monkeypatch.delitem(sys.modules, "amdsmi")
    rocm = SimpleNamespace(root=tmp_path / "rocm")
    monkeypatch.setattr(probes, "find_hip_compiler", lambda: rocm)
    search_path = sys.path.copy()
    assert open_sensor(device("gfx90a")).read()["throttled"] == ["reason not given"]
    assert sys.path == search_path


@pytest.mark.parametrize(
    ("arch", "metrics", "can_tell"),
    [
        ("gfx942", {"ppt_residency_acc": 7}, True),
        ("gfx90a", {"throttle_status": 0}, True),
        ("gfx1201", {"throttle_status": 1}, False),
        ("gfx90a", {"throttle_status": "N/A"}, False),
    ],
)
def test_a_sensor_knows_whether_it_would_see_throttling(amdsmi, arch, metrics, can_tell):
    amdsmi.metrics = metrics
    assert open_sensor(device(arch)).reads_throttling == can_tell
