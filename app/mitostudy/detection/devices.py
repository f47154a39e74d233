"""Where a network runs, and in which precision."""

import torch

from mitostudy.errors import InputError


def choose_device(name: str | None = None) -> torch.device:
    """CUDA when there is one, unless another is named."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    known = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name not in known:
        raise InputError(f"There is no device “{name}” here. Choose from: {', '.join(known)}.")
    return torch.device(name)


def has_bf16() -> bool:
    """Whether the processor computes in it."""
    abilities = torch.cpu.get_capabilities()
    return bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def fast_precision(device: torch.device, *, training: bool) -> torch.autocast:
    """16 bits where the hardware computes in them; emulating them is slower than fp32."""
    if device.type == "cpu":
        return torch.autocast("cpu", torch.bfloat16, has_bf16())
    # fp16 is the more exact, but gradients would underflow in it.
    if training and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.autocast("cuda", torch.bfloat16)
    return torch.autocast("cuda", torch.float16, enabled=not training)


def is_out_of_memory(error: BaseException) -> bool:
    """The CPU's allocator, CUDA itself, cuBLAS and cuDNN raise a plain RuntimeError."""
    signs = ("DefaultCPUAllocator", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(sign in str(error) for sign in signs)
