"""Compile kernels to an H100's machine code, which needs no GPU but a process of its own."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from kullback.engines.gpu.measuring import LARGEST_BLOCK, OPTIONS, kernel_for
from kullback.engines.rowwise import Job
from kullback.measures import resolve

POINTERS = {"x0": "*bf16", "x1": "*bf16", "target": "*bf16", "factors": "*fp32"}
POINTERS |= {"numbers": "*fp64", "values": "*fp64"}


def compiled(measure, care, output):
    block = LARGEST_BLOCK[care]
    task = Job(resolve(measure), "logits", (0.0, 0.0)).task(care, output)
    kernel = kernel_for(task, 2, care == "quick")
    constants = {"BLOCK": block, "step0": 1, "step1": 1}
    signature = {
        x: "constexpr" if x in constants else POINTERS.get(x, "i32") for x in kernel.arg_names
    }
    options = {"num_warps": block // 256, **OPTIONS}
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
