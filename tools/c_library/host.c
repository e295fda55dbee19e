/* What this machine offers. Features go by LLVM's names, and one that is not listed counts as missing. */
#include "loader.h"

#include <sched.h>

typedef struct { const char *name; int word, bit; } Feature;

#if defined __x86_64__ && defined __LP64__
#include <cpuid.h>

const char onert_architecture[] = "x86_64";
enum { SSE, AVX, AVX2, AVX_VNNI, AVX512, AVX512_MORE, WORDS };
static const Feature FEATURES[] = {
    {"ssse3", SSE, 9},        {"sse4.1", SSE, 19},      {"sse4.2", SSE, 20},
    {"fma", AVX, 12},         {"avx", AVX, 28},         {"f16c", AVX, 29},
    {"avx2", AVX2, 5},        {"avxvnni", AVX_VNNI, 4}, {"avx512f", AVX512, 16},
    {"avx512dq", AVX512, 17}, {"avx512bw", AVX512, 30}, {"avx512vl", AVX512, 31},
    {"avx512vbmi", AVX512_MORE, 1}, {"avx512vnni", AVX512_MORE, 11},
};
static unsigned long words[WORDS];

/* The wide registers only count if the system saves them. */
static void read_words(void) {
    enum { HAS_XGETBV = 1 << 27, SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
    unsigned basic, saved = 0, last_subleaf = 0, extended = 0, more = 0, latest = 0, unused;
    __cpuid(1, unused, unused, basic, unused);
    if (basic & HAS_XGETBV) __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    __get_cpuid_count(7, 0, &last_subleaf, &extended, &more, &unused);
    if (last_subleaf >= 1) __cpuid_count(7, 1, latest, unused, unused, unused);
    words[SSE] = basic;
    if ((saved & SAVES_YMM) == SAVES_YMM) words[AVX] = basic, words[AVX2] = extended, words[AVX_VNNI] = latest;
    if ((saved & SAVES_ZMM) == SAVES_ZMM) words[AVX512] = extended, words[AVX512_MORE] = more;
}
#else
#include <sys/auxv.h>

enum { HWCAP, HWCAP2, WORDS };
#if defined __AARCH64EL__ && defined __LP64__
const char onert_architecture[] = "aarch64";
static const Feature FEATURES[] = {
    {"neon", HWCAP, 1}, {"fullfp16", HWCAP, 10}, {"dotprod", HWCAP, 20}, {"i8mm", HWCAP2, 13}};
#elif defined __ARMEL__
const char onert_architecture[] = "armv7";
static const Feature FEATURES[] = {{"neon", HWCAP, 12}};
#else
#error "packages run on x86-64, and on little-endian 64-bit and 32-bit Arm"
#endif
static unsigned long words[WORDS];

static void read_words(void) {
    words[HWCAP] = getauxval(AT_HWCAP);
    words[HWCAP2] = getauxval(AT_HWCAP2);
}
#endif

bool onert_has_feature(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_words);
    for (size_t at = 0; at < COUNT_OF(FEATURES); at++)
        if (!strcmp(name, FEATURES[at].name)) return words[FEATURES[at].word] >> FEATURES[at].bit & 1;
    return false;
}

size_t onert_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
}
