"""Which builds of the kernels this processor can run."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__) && !defined(_MSC_VER)
    #define avx2_usable() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    /* Processors too old for VBMI2 lower their clock for such wide instructions. */
    #define has(subset) __builtin_cpu_supports("avx512" subset)
    #define avx512_usable() \
        (avx2_usable() && has("f") && has("dq") && has("bw") && has("vl") && has("vbmi2"))
    #elif defined(_M_X64)
    #include <windows.h>
    #define avx2_usable() IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
    #define avx512_usable() 0
    #else
    #define avx2_usable() 0
    #define avx512_usable() 0
    #endif
    """
    bint avx2_usable()
    bint avx512_usable()


def usable_builds():
    """The quickest comes first."""
    return ["avx512"] * bool(avx512_usable()) + ["avx2"] * bool(avx2_usable()) + ["baseline"]
