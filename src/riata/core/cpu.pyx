"""Which build of the kernels this processor can run."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__) && !defined(_MSC_VER)
    #define avx2_usable() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #elif defined(_M_X64)
    #include <windows.h>
    #define avx2_usable() IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
    #else
    #define avx2_usable() 0
    #endif
    """
    bint avx2_usable()


def has_avx2():
    return avx2_usable()
