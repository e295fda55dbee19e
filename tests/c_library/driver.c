/* driver PACKAGE SESSIONS: each session, on its own thread, makes the runs on stdin. It uses only onert's own API.
 *
 * A run is each input's nnfw_tensorinfo, 64-bit length and bytes, and then each output's length. Stdout gets each
 * output's nnfw_tensorinfo and bytes, and stderr each run's number of allocations. Every other run is asynchronous.
 * Buffers lie at odd addresses and have no spare byte.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nnfw.h"

#pragma weak nnfw_last_error
enum { MOST_ENDS = 64, MOST_SESSIONS = 8, MOST_JOB_BYTES = 1 << 24 };
typedef struct { pthread_t thread; char *bytes; size_t size; } Results;

static const char *package;
static char job[MOST_JOB_BYTES];
static size_t job_bytes;
static atomic_int allocations;

#ifdef COUNTS_ALLOCATIONS
void *__real_calloc(size_t, size_t), *__real_malloc(size_t), *__real_realloc(void *, size_t);
void *__wrap_calloc(size_t count, size_t size) { allocations++; return __real_calloc(count, size); }
void *__wrap_malloc(size_t size) { allocations++; return __real_malloc(size); }
void *__wrap_realloc(void *old, size_t size) { allocations++; return __real_realloc(old, size); }
#endif

static void check(nnfw_session *session, NNFW_STATUS status) {
    if (!status) return;
    fprintf(stderr, "status %d: %s\n", status, nnfw_last_error ? nnfw_last_error(session) : "");
    _Exit(1);
}

static void take(const char **at, void *to, size_t bytes) {
    memcpy(to, *at, bytes);
    *at += bytes;
}

static void run(nnfw_session *session, const char **at, int is_async, FILE *results) {
    uint32_t inputs, outputs;
    check(session, nnfw_input_size(session, &inputs));
    check(session, nnfw_output_size(session, &outputs));
    nnfw_tensorinfo infos[MOST_ENDS];
    uint64_t lengths[MOST_ENDS];
    char *buffers[MOST_ENDS];
    for (uint32_t end = 0; end < inputs + outputs; end++) {
        if (end < inputs) take(at, &infos[end], sizeof *infos);
        take(at, &lengths[end], sizeof *lengths);
        buffers[end] = (char *)malloc(lengths[end] + 1) + 1;
        if (end < inputs) take(at, buffers[end], lengths[end]);
    }
    int before = allocations;
    for (uint32_t end = 0; end < inputs + outputs; end++) {
        nnfw_tensorinfo info;
        NNFW_STATUS status = end < inputs ? nnfw_input_tensorinfo(session, end, &info)
                                          : nnfw_output_tensorinfo(session, end - inputs, &info);
        check(session, status == NNFW_STATUS_UNSUPPORTED_DATA_TYPE ? NNFW_STATUS_NO_ERROR : status);
        if (end < inputs) check(session, nnfw_set_input_tensorinfo(session, end, &infos[end]));
        check(session, end < inputs ? nnfw_set_input(session, end, info.dtype, buffers[end], lengths[end])
                                    : nnfw_set_output(session, end - inputs, info.dtype, buffers[end], lengths[end]));
    }
    check(session, is_async ? nnfw_run_async(session) : nnfw_run(session));
    if (is_async) check(session, nnfw_output_tensorinfo(session, 0, infos) == NNFW_STATUS_INVALID_STATE);
    if (is_async) check(session, nnfw_await(session));
    fprintf(stderr, "%d\n", allocations - before);
    for (uint32_t end = inputs; end < inputs + outputs; end++) {
        nnfw_output_tensorinfo(session, end - inputs, &infos[end]);
        fwrite(&infos[end], sizeof *infos, 1, results);
        fwrite(buffers[end], 1, lengths[end], results);
    }
    for (uint32_t end = 0; end < inputs + outputs; end++) free(buffers[end] - 1);
}

static void *serve(void *argument) {
    Results *results = argument;
    FILE *stream = open_memstream(&results->bytes, &results->size);
    nnfw_session *session;
    check(NULL, nnfw_create_session(&session));
    check(session, nnfw_load_model_from_file(session, package));
    check(session, nnfw_set_available_backends(session, "cpu"));
    check(session, nnfw_prepare(session));
    const char *at = job;
    for (int number = 0; at < job + job_bytes; number++) run(session, &at, number % 2, stream);
    check(NULL, nnfw_close_session(session));
    fclose(stream);
    return NULL;
}

int main(int argc, char **argv) {
    static Results results[MOST_SESSIONS];
    int sessions = argc == 3 ? atoi(argv[2]) : 1;
    package = argv[1];
    job_bytes = fread(job, 1, sizeof job, stdin);
    for (int at = 0; at < sessions; at++) pthread_create(&results[at].thread, NULL, serve, &results[at]);
    for (int at = 0; at < sessions; at++) {
        pthread_join(results[at].thread, NULL);
        if (results[at].size != results->size || memcmp(results[at].bytes, results->bytes, results->size)) return 2;
    }
    fwrite(results->bytes, 1, results->size, stdout);
    return 0;
}
