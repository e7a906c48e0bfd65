"""A register of float64 lanes, which takes arithmetic as a number does.

Compilers do not find this form unaided for a tile of sums, nor the quick way to widen float32.
"""

cdef extern from * nogil:
    """
    #ifdef __GNUC__
    #ifdef __AVX512F__
    #define PACK_SIZE 8
    #define pack_list(x) x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]
    #define pack_total(x) ((x[0] + x[4] + x[2] + x[6]) + (x[1] + x[5] + x[3] + x[7]))
    #else
    #define PACK_SIZE 4
    #define pack_list(x) x[0], x[1], x[2], x[3]
    #define pack_total(x) ((x[0] + x[2]) + (x[1] + x[3]))
    #endif
    typedef double Pack __attribute__((vector_size(8 * PACK_SIZE), aligned(8), may_alias));
    #define pack_load(x) (sizeof(*(x)) == 8 ? *(const Pack*)(x) : (Pack){pack_list((x))})
    #else
    #define PACK_SIZE 1
    typedef double Pack;
    #define pack_load(x) ((double)*(x))
    #define pack_total(x) (x)
    #endif
    #define pack_zero() ((Pack){0})
    #define pack_store(out, x) (*(Pack*)(out) = (x))
    """
    enum:
        PACK_SIZE
    ctypedef double Pack
    Pack pack_zero()
    Pack pack_load(...)  # from float32 or float64
    void pack_store(double* out, Pack x)
    double pack_total(Pack x)
