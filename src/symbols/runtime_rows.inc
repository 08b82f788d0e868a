/* RUNTIME(name), for a `struct runtime` called name_runtime. They see a frame in this order. */

RUNTIME(python)
RUNTIME(go)
RUNTIME(hotspot)
RUNTIME(jit)
