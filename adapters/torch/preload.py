"""What Inductor's first compilation would do in each runner, done once before they are forked."""

import contextlib
import importlib
import os

_cache = os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.join(os.environ["XDG_CACHE_HOME"], "inductor")

importlib.import_module("torch._dynamo")
for _part in ("compile_fx", "codegen.cpp", "codegen.cpp_wrapper_cpu", "codegen.cuda_combined_scheduling"):
    importlib.import_module(f"torch._inductor.{_part}")

# Precompiled headers, the dearest part of a cold start, follow no setting.
_headers = os.path.join(_cache, "precompiled_headers")
vars(importlib.import_module("torch._inductor.codecache")).update(
    _HEADER_DIR=_headers, _HEADER_LOCK_DIR=os.path.join(_headers, "locks")
)

# It tries each vector extension in a new interpreter. Without a C++ compiler, each program says so.
with contextlib.suppress(RuntimeError):
    importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa()
