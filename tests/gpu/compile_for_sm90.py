"""Compile kernels to an H100's machine code, which needs no GPU but a process of its own."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from kullback.engines.gpu.measuring import OPTIONS, kernel_for, tile_for
from kullback.engines.rowwise import Job
from kullback.measures import resolve

POINTERS = {"x0": "*bf16", "x1": "*bf16", "target": "*bf16", "factors": "*fp32"}
POINTERS |= {"values": "*fp64", **{f"number{i}": "fp64" for i in range(20)}}


def compiled(measure, care, output):
    options = tile_for(128_256, care == "quick")._asdict() | OPTIONS
    task = Job(resolve(measure), "logits", (0.0, 0.0)).task(care, output)
    kernel = kernel_for(task, 2, care == "quick", output != "values", True)
    constants = {"ROWS": options.pop("ROWS"), "BLOCK": options.pop("BLOCK"), "step0": 1, "step1": 1}
    signature = {
        x: "constexpr" if x in constants else POINTERS.get(x, "i32") for x in kernel.arg_names
    }
    return triton.compile(
        ASTSource(kernel, signature, constants), GPUTarget("cuda", 90, 32), options
    )


if __name__ == "__main__":
    for case in [
        ("kl", "quick", 1),
        ("kl", "careful", 1),
        ("renyi:2", "quick", "values"),
    ]:
        stages = compiled(*case).asm
        assert stages["cubin"]
        offsets = [line for line in stages["ttir"].splitlines() if "arith.muli" in line]
        assert offsets and all("i64" in line for line in offsets)
        print("compiled", *case)
