/* What the library's files share. It comes before any system header. The words are those of the Program format. */
#ifndef ONERT_LOADER_H
#define ONERT_LOADER_H

#undef _GNU_SOURCE
#define _GNU_SOURCE 1
#undef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nnfw.h"

#pragma GCC visibility push(hidden)

enum { ALIGNMENT = 64, SLACK = 256, MAX_RANK = 16, MAX_NESTING = 64, MAX_THREADS = 64, UNKNOWN = -1, NO_FILE = -1 };
enum { CODE, WEIGHTS, REGISTERS, MEASURES, FIRST_BUFFER };         /* areas */
enum { SCRATCH, SHARED, SYSCALL, TABLE, POOL, FIXED_REGIONS };     /* the start of a row of regions */

/* A failure jumps back to the start of the API call. That leaks nothing, since the session's heap owns all memory. */
typedef struct Block { struct Block *previous, *next; } Block;
typedef struct { jmp_buf start; Block *heap; NNFW_STATUS status; char message[512]; } Call;

typedef struct { uint8_t *data; size_t size; } Area;
typedef struct { uint8_t *data; size_t capacity; void *allocation; } Buffer; /* aligned, and followed by SLACK */
typedef struct { size_t count; int64_t *at; } Integers;

typedef struct {
    const uint8_t *data;
    size_t bytes, element_bytes;
    bool is_padded; /* SLACK follows its data */
    int rank;       /* or UNKNOWN */
    int64_t dims[MAX_RANK];
} Tensor;

typedef enum { SIZE, SUM, MIN, MAX, DIVIDE, EQUAL, UNEQUAL, BELOW, NOT_BELOW, OPERATORS } Operator;
typedef struct { Operator operator; size_t a, b, term_count; Integers *terms; } Instruction;
/* Where a plan has an input or output. Its extents are the measures from `shape` on. */
typedef struct { bool is_read; size_t area, offset, element_bytes, shape; int rank; } End;
typedef struct { const uint8_t *table; Integers regions; int64_t *rows; } Launch;

typedef struct {
    Integers ranks, results, parameters; /* `results` says which instructions give the measures */
    size_t number_count, instruction_count, buffer_count, area_count, launch_count, guard_count;
    size_t launch_measures, register_bytes;
    Instruction *instructions;
    bool *is_exchangeable;
    End *inputs, *outputs;
    Launch *launches;
    char **guards;
    int64_t *computed, *measures;
    Area *areas;
    Buffer registers;
} Plan;

typedef struct Graph Graph;
typedef enum { STAGE, IF, WHILE, LOOP, KINDS } Kind;

typedef struct {
    Kind kind;
    Integers inputs, outputs;
    Tensor *given, *results;
    Buffer (*kept)[2]; /* for each output; a loop reads one while it writes the other */
    /* A stage, whose plans share its buffers: */
    Integers steering;
    size_t plan_count;
    Plan *plans;
    Buffer *buffers;
    /* The others: */
    char *name;
    Graph *graphs[2];
    Integers wanted;
    size_t carried;
    Tensor *empty_stacks;
} Step;

struct Graph {
    int height; /* of the calls that it makes, itself included; 0 until it has been read */
    size_t constant_count, step_count;
    Integers inputs, outputs;
    struct { size_t value; Tensor tensor; } *constants;
    Step *steps;
    Tensor *values, *results;
};

/* An input or output of the model. */
typedef struct {
    char *name, *dtype;
    nnfw_quantization quantization;
    Tensor declared, tensor;
    bool is_settled; /* an output's shape is known before the run */
    Area buffer;     /* the caller's */
    Buffer spare;
} Port;

typedef struct { size_t count; Port *at; } Ports;
typedef struct { char *name; Ports inputs, outputs; Graph *graph; Tensor *given; bool is_bound; } Signature;
typedef struct { char *name; Tensor start; Buffer buffer; } Variable;

typedef void Routine(int64_t *arguments, int64_t *regions);
typedef struct { pthread_t id; pid_t process; } Thread;
typedef struct Pool Pool;
typedef struct { Pool *pool; int64_t number; Thread thread; } Worker;
struct Pool { Routine *start, *work, *stop, *lead; Buffer block; size_t threads; Worker *workers; bool is_needed; };

typedef struct {
    int descriptor; /* while it is being opened */
    Area file_mapping, code_copy, areas[2];
    char *description; /* until it is prepared */
    size_t signature_count, variable_count;
    Signature *signatures;
    Variable *variables;
    Pool pool;
    Buffer temporaries;
} Program;

/* support.c */
extern _Thread_local Call *onert_call;
__attribute__((format(printf, 2, 3))) _Noreturn void onert_fail(NNFW_STATUS status, const char *format, ...);
_Noreturn void onert_fail_as_invalid(const char *what);
void *onert_allocate(size_t count, size_t size); /* zeros */
void onert_release(void *allocation);
uint8_t *onert_reserve(Buffer *buffer, uint64_t size, size_t kept_bytes);
Tensor onert_copy_in(Buffer *buffer, Tensor tensor);
void onert_count_bytes(Tensor *tensor);
const uint8_t *onert_inside(Area area, uint64_t offset, size_t bytes);
void onert_append_shape(char *text, size_t capacity, const Tensor *tensor);

/* nnfw.c */
NNFW_STATUS onert_refuse(nnfw_session *session, NNFW_STATUS status, const char *message);

/* package.c */
void onert_open_path(Program *program, const char *path);
void onert_open_memory(Program *program, const void *content, size_t size);
void onert_close_package(Program *program);

/* host.c */
extern const char onert_architecture[];
bool onert_has_feature(const char *name);
size_t onert_cores(void);

/* description.c */
void onert_read_interface(Program *program);
void onert_read_graphs(Program *program, size_t most_threads);

/* threads.c */
bool onert_start_thread(Thread *thread, void *(*function)(void *), void *argument);
void onert_join_thread(Thread *thread);
void onert_start_pool(Pool *pool);
void onert_stop_pool(Pool *pool);
void onert_launch(Pool *pool, Launch *launch, const Area *areas, uint8_t *temporaries, size_t shared, size_t scratch);

/* ports.c */
void onert_describe(const Port *port, nnfw_tensorinfo *info);
void onert_resize(Port *port, const nnfw_tensorinfo *info);
void onert_set_buffer(Port *port, NNFW_TYPE type, const void *buffer, size_t length);
void onert_bind(Program *program, Signature *signature);
void onert_gather_inputs(Program *program, Signature *signature);
void onert_deliver_outputs(Signature *signature);

/* stage.c and graph.c. A dry run only finds shapes and sets memory aside, as far as shapes alone can tell. */
int64_t onert_integer_at(const Tensor *tensor, size_t index);
void onert_run_stage(Program *program, Step *stage, bool is_dry);
const Tensor *onert_run_graph(Program *program, Graph *graph, const Tensor *inputs, bool is_dry);

#pragma GCC visibility pop

#define FAIL(...) onert_fail(NNFW_STATUS_ERROR, __VA_ARGS__)
#define ALLOCATE(pointer, count) ((pointer) = onert_allocate(count, sizeof *(pointer)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Of the description. `what` names the part that is wrong otherwise. */
static inline void require(bool holds, const char *what) {
    if (!holds) onert_fail_as_invalid(what);
}

/* An empty tensor may have no address, which memcpy forbids. */
static inline void copy_bytes(void *to, const void *from, size_t bytes) {
    if (bytes) memcpy(to, from, bytes);
}

#endif
