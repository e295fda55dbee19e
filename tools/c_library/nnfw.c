/* The API: which call is allowed when. */
#include "loader.h"

#include <semaphore.h>

enum { API_VERSION = 0x01001e00 /* 1.30.0 */ };
typedef enum { EMPTY = 1, LOADED = 2, PREPARED = 4, RUNNING = 8, HAS_MODEL = LOADED | PREPARED | RUNNING } State;

/* The thread behind nnfw_run_async. */
typedef struct { Thread thread; sem_t asked, finished; bool is_ending; Call call; } Runner;

struct nnfw_session {
    State state;
    Block heap;
    Call call;
    Program program;
    Signature *signature;
    size_t most_threads;
    Runner runner;
};

/* A macro, since a failure returns to the frame that called setjmp. */
#define ENTER(session, states)                                  \
    if (!session) return NNFW_STATUS_UNEXPECTED_NULL;           \
    onert_call = &session->call;                                \
    if (setjmp(session->call.start)) return onert_call->status; \
    require_state(session, states, __func__)

#define REQUIRE_GIVEN(pointer) \
    if (!pointer) onert_fail(NNFW_STATUS_UNEXPECTED_NULL, "%s: %s is null", __func__, #pointer)

static void require_state(const nnfw_session *session, int allowed, const char *function) {
    if (session->state & allowed) return;
    const char *cure = allowed == EMPTY            ? "a session loads one model, so create another"
                       : session->state == EMPTY   ? "load a model first"
                       : allowed < PREPARED        ? "the session is prepared already"
                       : session->state == RUNNING ? "call nnfw_await first"
                                                   : "call nnfw_prepare first";
    onert_fail(NNFW_STATUS_INVALID_STATE, "%s is out of order: %s", function, cure);
}

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore)) continue; /* a signal came */
}

/* Also drops what a failed load has left. */
static void unload(nnfw_session *session) {
    onert_stop_pool(&session->program.pool);
    onert_close_package(&session->program);
    while (session->heap.next != &session->heap) onert_release(session->heap.next + 1);
    session->program = (Program){.descriptor = NO_FILE};
}

NNFW_STATUS nnfw_create_session(nnfw_session **created) {
    if (!created) return NNFW_STATUS_UNEXPECTED_NULL;
    nnfw_session *session = *created = calloc(1, sizeof *session);
    if (!session) return NNFW_STATUS_OUT_OF_MEMORY;
    session->state = EMPTY;
    session->heap = (Block){&session->heap, &session->heap};
    session->call.heap = session->runner.call.heap = &session->heap;
    session->program.descriptor = NO_FILE;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_close_session(nnfw_session *session) {
    if (!session) return NNFW_STATUS_NO_ERROR;
    Runner *runner = &session->runner;
    if (runner->thread.process == getpid()) {
        if (session->state == RUNNING) wait_for(&runner->finished);
        runner->is_ending = true;
        sem_post(&runner->asked);
        onert_join_thread(&runner->thread);
    }
    unload(session);
    free(session);
    return NNFW_STATUS_NO_ERROR;
}

const char *nnfw_last_error(const nnfw_session *session) {
    return session ? session->call.message : "the session is null";
}

NNFW_STATUS nnfw_query_info_u32(nnfw_session *session, NNFW_INFO_ID id, uint32_t *value) {
    if (id == NNFW_INFO_ID_VERSION && value) return *value = API_VERSION, NNFW_STATUS_NO_ERROR;
    return onert_refuse(session, NNFW_STATUS_ERROR, "nnfw_query_info_u32 needs a known id and a place for the value");
}

static NNFW_STATUS finish_loading(nnfw_session *session) {
    onert_read_interface(&session->program);
    session->signature = session->program.signatures;
    session->state = LOADED;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_load_model_from_file(nnfw_session *session, const char *path) {
    ENTER(session, EMPTY);
    REQUIRE_GIVEN(path);
    unload(session);
    onert_open_path(&session->program, path);
    return finish_loading(session);
}

NNFW_STATUS nnfw_load_model_from_memory(nnfw_session *session, const void *program, size_t length) {
    ENTER(session, EMPTY);
    REQUIRE_GIVEN(program);
    unload(session);
    onert_open_memory(&session->program, program, length);
    return finish_loading(session);
}

static Port *port_at(Ports ports, uint32_t index) {
    if (index >= ports.count) FAIL("the index is %u, but there are only %zu", (unsigned)index, ports.count);
    return &ports.at[index];
}

static uint32_t index_named(Ports ports, const char *name) {
    for (size_t at = 0; at < ports.count; at++)
        if (!strcmp(ports.at[at].name, name)) return at;
    FAIL("no tensor on that side is named '%s'; onert-py inspect shows the names", name);
}

/* The calls that inputs and outputs have alike. */
#define DEFINE_QUERIES(side)                                                                                       \
    NNFW_STATUS nnfw_##side##_size(nnfw_session *session, uint32_t *count) {                                       \
        ENTER(session, HAS_MODEL);                                                                                 \
        REQUIRE_GIVEN(count);                                                                                      \
        *count = session->signature->side##s.count;                                                                \
        return NNFW_STATUS_NO_ERROR;                                                                               \
    }                                                                                                              \
    NNFW_STATUS nnfw_##side##_tensorindex(nnfw_session *session, const char *name, uint32_t *index) {              \
        ENTER(session, HAS_MODEL);                                                                                 \
        REQUIRE_GIVEN(name);                                                                                       \
        REQUIRE_GIVEN(index);                                                                                      \
        *index = index_named(session->signature->side##s, name);                                                   \
        return NNFW_STATUS_NO_ERROR;                                                                               \
    }                                                                                                              \
    NNFW_STATUS nnfw_##side##_tensorinfo(nnfw_session *session, uint32_t index, nnfw_tensorinfo *info) {           \
        ENTER(session, HAS_MODEL);                                                                                 \
        REQUIRE_GIVEN(info);                                                                                       \
        onert_describe(port_at(session->signature->side##s, index), info);                                         \
        return NNFW_STATUS_NO_ERROR;                                                                               \
    }                                                                                                              \
    NNFW_STATUS nnfw_##side##_quantization(nnfw_session *session, uint32_t index, nnfw_quantization *parameters) { \
        ENTER(session, HAS_MODEL);                                                                                 \
        REQUIRE_GIVEN(parameters);                                                                                 \
        *parameters = port_at(session->signature->side##s, index)->quantization;                                   \
        return NNFW_STATUS_NO_ERROR;                                                                               \
    }                                                                                                              \
    NNFW_STATUS nnfw_set_##side##_layout(nnfw_session *session, uint32_t index, NNFW_LAYOUT layout) {              \
        ENTER(session, LOADED | PREPARED);                                                                         \
        const Port *port = port_at(session->signature->side##s, index);                                            \
        if (layout != NNFW_LAYOUT_NONE && layout != NNFW_LAYOUT_CHANNELS_LAST)                                     \
            FAIL("'%s' keeps the model's own layout; transpose the data, or the model", port->name);               \
        return NNFW_STATUS_NO_ERROR;                                                                               \
    }

DEFINE_QUERIES(input)
DEFINE_QUERIES(output)

NNFW_STATUS nnfw_set_input_tensorinfo(nnfw_session *session, uint32_t index, const nnfw_tensorinfo *info) {
    ENTER(session, LOADED | PREPARED);
    REQUIRE_GIVEN(info);
    onert_resize(port_at(session->signature->inputs, index), info);
    session->signature->is_bound = false;
    return NNFW_STATUS_NO_ERROR;
}

static bool lists(const char *list, const char *name) {
    for (size_t size; *list; list += size + (list[size] == ';')) {
        size = strcspn(list, ";");
        if (size == strlen(name) && !strncmp(list, name, size)) return true;
    }
    return false;
}

NNFW_STATUS nnfw_set_available_backends(nnfw_session *session, const char *backends) {
    ENTER(session, LOADED);
    REQUIRE_GIVEN(backends);
    if (!lists(backends, "cpu") && !lists(backends, "bulk"))
        FAIL("a package runs on the CPU, not on '%s'; add cpu to the list", backends);
    return NNFW_STATUS_NO_ERROR;
}

static NNFW_STATUS choose_signature(nnfw_session *session, const char *name) {
    Signature *signatures = session->program.signatures;
    for (Signature *each = signatures; each < signatures + session->program.signature_count; each++)
        if (each->name && !strcmp(each->name, name)) return session->signature = each, NNFW_STATUS_NO_ERROR;
    FAIL("the package has no signature '%s'; compile the model with --signature, or see onert-py inspect", name);
}

NNFW_STATUS nnfw_configure_signature(nnfw_session *session, const char *name) {
    ENTER(session, LOADED);
    REQUIRE_GIVEN(name);
    return choose_signature(session, name);
}

NNFW_STATUS nnfw_set_signature_run(nnfw_session *session, const char *name) {
    ENTER(session, PREPARED);
    REQUIRE_GIVEN(name);
    return choose_signature(session, name);
}

NNFW_STATUS nnfw_set_threads(nnfw_session *session, uint32_t most) {
    ENTER(session, EMPTY | LOADED);
    session->most_threads = most;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_get_threads(nnfw_session *session, uint32_t *count) {
    ENTER(session, PREPARED | RUNNING);
    REQUIRE_GIVEN(count);
    *count = session->program.pool.threads;
    return NNFW_STATUS_NO_ERROR;
}

static size_t default_threads(void) {
    const char *setting = getenv("NUM_THREADS");
    long asked = setting ? strtol(setting, NULL, 10) : 0;
    return asked > 0 ? (size_t)asked : onert_cores();
}

static void reset_variables(Program *program) {
    for (Variable *each = program->variables; each < program->variables + program->variable_count; each++)
        copy_bytes(each->buffer.data, each->start.data, each->start.bytes);
}

NNFW_STATUS nnfw_prepare(nnfw_session *session) {
    ENTER(session, LOADED);
    Program *program = &session->program;
    onert_read_graphs(program, session->most_threads ? session->most_threads : default_threads());
    onert_bind(program, session->signature);
    reset_variables(program);
    onert_start_pool(&program->pool);
    onert_release(program->description);
    session->state = PREPARED;
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_reset_state(nnfw_session *session) {
    ENTER(session, PREPARED);
    reset_variables(&session->program);
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_input(nnfw_session *session, uint32_t index, NNFW_TYPE type, const void *buffer, size_t length) {
    ENTER(session, PREPARED);
    onert_set_buffer(port_at(session->signature->inputs, index), type, buffer, length);
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_set_output(nnfw_session *session, uint32_t index, NNFW_TYPE type, void *buffer, size_t length) {
    ENTER(session, PREPARED);
    onert_set_buffer(port_at(session->signature->outputs, index), type, buffer, length);
    return NNFW_STATUS_NO_ERROR;
}

static void compute(nnfw_session *session) {
    onert_run_graph(&session->program, session->signature->graph, session->signature->given, false);
}

NNFW_STATUS nnfw_run(nnfw_session *session) {
    ENTER(session, PREPARED);
    onert_gather_inputs(&session->program, session->signature);
    compute(session);
    onert_deliver_outputs(session->signature);
    return NNFW_STATUS_NO_ERROR;
}

/* It touches nothing that the calls allowed meanwhile read. */
static void *serve(void *session) {
    Runner *runner = &((nnfw_session *)session)->runner;
    onert_call = &runner->call;
    for (wait_for(&runner->asked); !runner->is_ending; wait_for(&runner->asked)) {
        runner->call.status = NNFW_STATUS_NO_ERROR;
        if (!setjmp(runner->call.start)) compute(session);
        sem_post(&runner->finished);
    }
    return NULL;
}

NNFW_STATUS nnfw_run_async(nnfw_session *session) {
    ENTER(session, PREPARED);
    Runner *runner = &session->runner;
    onert_gather_inputs(&session->program, session->signature);
    if (runner->thread.process != getpid()) {
        sem_init(&runner->asked, 0, 0);
        sem_init(&runner->finished, 0, 0);
        if (!onert_start_thread(&runner->thread, serve, session)) FAIL("no thread can be started; use nnfw_run");
    }
    session->state = RUNNING;
    sem_post(&runner->asked);
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS nnfw_await(nnfw_session *session) {
    ENTER(session, EMPTY | HAS_MODEL);
    Runner *runner = &session->runner;
    if (session->state != RUNNING || runner->thread.process != getpid()) /* onert's status, though out of order */
        FAIL("nnfw_await is out of order: call nnfw_run_async first");
    wait_for(&runner->finished);
    session->state = PREPARED;
    if (runner->call.status) onert_fail(runner->call.status, "%s", runner->call.message);
    onert_deliver_outputs(session->signature);
    return NNFW_STATUS_NO_ERROR;
}

NNFW_STATUS onert_refuse(nnfw_session *session, NNFW_STATUS status, const char *message) {
    if (session) strcpy(session->call.message, message);
    return status;
}
