/* c_first_result PACKAGE: prints the clock on entering main and at the first result, a later run's median time, all in
 * seconds, and the most memory that the process has held, in KiB. The package has one input and one output. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "nnfw.h"

enum { LATER_RUNS = 21 };
static nnfw_session *session;

static void check(NNFW_STATUS status) {
    if (status == NNFW_STATUS_NO_ERROR) return;
    fprintf(stderr, "%s\n", nnfw_last_error(session));
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static size_t bytes_of(const nnfw_tensorinfo *info) {
    static const size_t element_bytes[] = {4, 4, 1, 1, 1, 8, 1, 2}; /* by NNFW_TYPE */
    size_t bytes = element_bytes[info->dtype];
    for (int axis = 0; axis < info->rank; axis++) bytes *= info->dims[axis];
    return bytes;
}

static void *filled(size_t bytes) { return memset(malloc(bytes), 0x3e, bytes); }

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* getrusage would count the parent's memory, from before the exec. */
static long peak_kib(void) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long peak = -1;
    while (status && fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak);
    return peak;
}

int main(int argc, char **argv) {
    double entered = now(), times[LATER_RUNS];
    nnfw_tensorinfo input, output;
    check(nnfw_create_session(&session));
    check(nnfw_load_model_from_file(session, argv[argc - 1]));
    check(nnfw_prepare(session));
    check(nnfw_input_tensorinfo(session, 0, &input));
    check(nnfw_output_tensorinfo(session, 0, &output));
    check(nnfw_set_input(session, 0, input.dtype, filled(bytes_of(&input)), bytes_of(&input)));
    check(nnfw_set_output(session, 0, output.dtype, filled(bytes_of(&output)), bytes_of(&output)));
    check(nnfw_run(session));
    double finished = now();
    for (int at = 0; at < LATER_RUNS; at++) {
        double start = now();
        check(nnfw_run(session));
        times[at] = now() - start;
    }
    qsort(times, LATER_RUNS, sizeof *times, ascending);
    printf("%.6f %.6f %.6f %ld\n", entered, finished, times[LATER_RUNS / 2], peak_kib());
    return nnfw_close_session(session);
}
