"""Puts Heddle's GPU beside a RISC-V CPU in LiteX, and runs firmware.c on the two under Verilator.

heddle export --config pico --out soc
heddle compile examples/litex/kernels.cu -o soc/kernels.hbin
python examples/litex/soc.py soc
"""

import argparse
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

from litex.build.generic_platform import Pins, Subsignal
from litex.build.io import CRG
from litex.build.sim import SimPlatform
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect import axi
from migen import ClockSignal, Instance, Module, ResetSignal, Signal

HERE = Path(__file__).resolve().parent
ROM_BYTES, MEMORY_BYTES = 16 << 10, 32 << 10
# From driver/heddle_registers.h: the GPU's first address, and the size of its register map.
GLOBAL_START, REGISTER_BYTES = 0x10000, 0x1000

ADDRESS = "valid ready id addr len size burst lock cache prot"
MEMORY_PORT = {
    "aw": ADDRESS,
    "w": "valid ready data strb last",
    "b": "valid ready id resp",
    "ar": ADDRESS,
    "r": "valid ready id data resp last",
}
CONTROL_PORT = {
    "aw": "valid ready addr prot",
    "w": "valid ready data strb",
    "b": "valid ready resp",
    "ar": "valid ready addr prot",
    "r": "valid ready data resp",
}


def connections(prefix: str, bus: object, port: dict[str, str], is_master: bool) -> dict[str, Signal]:
    """Each signal of a bus, under the name by which Instance joins it to the GPU's port."""
    joined = {}
    for channel, names in port.items():
        for name in names.split():
            from_master = (channel in ("aw", "w", "ar")) != (name == "ready")
            direction = "o" if from_master == is_master else "i"
            joined[f"{direction}_{prefix}_{channel}{name}"] = getattr(getattr(bus, channel), name)
    return joined


def add_gpu(soc: SoCCore) -> None:
    """The CPU reaches the GPU's registers, and the GPU reaches main memory."""
    control = axi.AXILiteInterface(data_width=32, address_width=32)
    memory = axi.AXIInterface(data_width=32, address_width=32, id_width=6)
    ports = connections("s_axil", control, CONTROL_PORT, is_master=False)
    ports |= connections("m_axi", memory, MEMORY_PORT, is_master=True)

    gpu = Module()
    for channel in "aw", "ar":
        # The GPU's first address is the first byte of main memory.
        address = ports[f"o_m_axi_{channel}addr"] = Signal(32)
        gpu.comb += getattr(memory, channel).addr.eq(address - GLOBAL_START + soc.mem_map["main_ram"])
    gpu.specials += Instance("heddle_gpu", i_clk=ClockSignal(), i_reset=ResetSignal(), **ports)
    soc.add_module("gpu", gpu)
    soc.bus.add_slave("gpu", control, SoCRegion(size=REGISTER_BYTES, cached=False))
    soc.bus.add_master("gpu", memory)


def build_soc() -> SoCCore:
    stream = [("valid", 1), ("ready", 1), ("data", 8)]
    serial = [Subsignal(f"{way}_{name}", Pins(bits)) for way in ("source", "sink") for name, bits in stream]
    platform = SimPlatform("SIM", [("sys_clk", 0, Pins(1)), ("serial", 0, *serial)])
    soc = SoCCore(
        platform,
        clk_freq=50_000_000,
        cpu_type="vexriscv",
        cpu_variant="lite",
        integrated_rom_size=ROM_BYTES,
        integrated_main_ram_size=MEMORY_BYTES,
        uart_name="sim",
    )
    soc.add_module("crg", CRG(platform.request("sys_clk")))
    add_gpu(soc)
    soc.finalize()
    return soc


def build_firmware(soc: SoCCore, export: Path, work: Path) -> list[int]:
    """The words of the ROM."""
    regions, uart = soc.bus.regions, soc.csr.regions["uart"]
    uart_registers = [register.name for register in uart.obj]
    addresses = {
        "GPU_REGISTERS": regions["gpu"].origin,
        "GPU_MEMORY": regions["main_ram"].origin,
        "GPU_MEMORY_BYTES": MEMORY_BYTES,
        "STACK_END": regions["sram"].origin + regions["sram"].size,
        "UART_RXTX": uart.origin + 4 * uart_registers.index("rxtx"),
        "UART_TXFULL": uart.origin + 4 * uart_registers.index("txfull"),
    }
    (work / "kernels.inc").write_text(",".join(map(str, (export / "kernels.hbin").read_bytes())))
    command = "clang --target=riscv32 -march=rv32im -Os -Wall -Werror -ffreestanding -nostdlib".split()
    command += [f"-D{name}={value:#x}u" for name, value in addresses.items()]
    command += ["-I.", f"-I{export / 'driver'}", str(HERE / "firmware.c"), str(export / "driver/heddle.c")]
    command += ["-fuse-ld=lld", "-T", str(HERE / "firmware.ld"), "-Wl,--oformat=binary", "-o", "rom.bin"]
    subprocess.run(command, cwd=work, check=True)
    rom = (work / "rom.bin").read_bytes()
    return [int.from_bytes(rom[at : at + 4], "little") for at in range(0, len(rom), 4)]


def simulate(soc: SoCCore, export: Path, work: Path) -> str:
    """What the firmware prints."""
    verilog = soc.platform.get_verilog(soc.get_fragment(), name="soc")
    for name, text in {"soc.v": verilog.main_source, **verilog.data_files}.items():
        (work / name).write_text(text)
    sources = [HERE / "bench.v", "soc.v", *(source for source, *_ in soc.platform.sources)]
    sources += [export / name for name in (export / "files.f").read_text().split()]
    command = "verilator --binary -j 0 --quiet -Wno-fatal -Wno-lint -Wno-style -Wno-TIMESCALEMOD".split()
    command += ["-Wno-COMBDLY", "-Wno-INITIALDLY", "-Wno-UNOPTFLAT"]
    command += ["-DHEDDLE_CHECKS", "--top-module", "bench"]
    command += ["-MAKEFLAGS", "-s OPT_FAST=-O1 OPT_GLOBAL=-O0", *map(str, sources)]
    subprocess.run(command, cwd=work, check=True, stdout=subprocess.DEVNULL)
    command = ["obj_dir/Vbench", "+verilator+quiet"]
    lines = subprocess.run(command, cwd=work, stdout=subprocess.PIPE, text=True).stdout.splitlines(True)
    return "".join(line for line in lines if "Verilog $finish" not in line)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="what `heddle export` and `heddle compile` wrote")
    export: Path = parser.parse_args().folder.resolve()
    for needed in export / "driver/heddle.c", export / "kernels.hbin":
        if not needed.is_file():
            parser.error(f"{needed} is missing; --help shows the commands that write it")

    logging.disable(logging.WARNING)
    soc = build_soc()
    with tempfile.TemporaryDirectory() as work:
        soc.init_rom("rom", build_firmware(soc, export, Path(work)), auto_size=False)
        printed = simulate(soc, export, Path(work))
    print(printed, end="")
    return 0 if "PASS" in printed.splitlines() else 1


if __name__ == "__main__":
    sys.exit(main())
