// Tells whether a device's compiler works, what it compiles for, and roughly how fast the device is.

#define HAS_X86 1
#define HAS_AVX512 2
#define HAS_VNNI 4

static int features(void) {
    int found = 0;
#if defined(ON_CPU) && defined(__clang__) && defined(__x86_64__)
    found |= HAS_X86;
#ifdef __AVX512BW__
    uint eax = 7, ebx, ecx = 0, edx;
    __asm__("cpuid" : "+a"(eax), "=b"(ebx), "+c"(ecx), "=d"(edx));
    found |= HAS_AVX512 | (ecx >> 11 & 1 ? HAS_VNNI : 0);
#endif
#endif
    return found;
}

// Each work-item loads and multiplies `steps` vectors, as a convolution would. `values` has 4096 of them.
kernel void probe(global int *found, global const float4 *values, int steps) {
    int item = get_global_id(0);
    float4 sum = 0;
    for (int step = 0; step < steps; step++) sum += values[(item + step) & 4095] * values[step & 4095];
    if (item == 0 || sum.s0 + sum.s1 + sum.s2 + sum.s3 != 0) *found = features();
}
