/* Calling the package's routines, which share the work out themselves. We only lend them threads. */
#include "loader.h"

#include <signal.h>

enum { STACK_BYTES = 1 << 20 }; /* musl's default is small, and glibc's wastes a 32-bit address space */

static int64_t address_of(const void *pointer) { return (uintptr_t)pointer; }

/* The program's signals go to its own threads. */
bool onert_start_thread(Thread *thread, void *(*function)(void *), void *argument) {
    pthread_attr_t attributes;
    sigset_t all, before;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread->process = pthread_create(&thread->id, &attributes, function, argument) ? 0 : getpid();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return thread->process;
}

/* A forked child has none of its parent's threads. */
void onert_join_thread(Thread *thread) {
    if (thread->process == getpid()) pthread_join(thread->id, NULL);
}

static void call(const Pool *pool, Routine *routine, int64_t first, int64_t second) {
    int64_t regions[FIXED_REGIONS] = {[SYSCALL] = (uintptr_t)syscall, [POOL] = address_of(pool->block.data)};
    routine((int64_t[]){POOL, 0, first, second}, regions);
}

static void *work(void *argument) {
    Worker *worker = argument;
    call(worker->pool, worker->pool->work, worker->number, 0);
    return NULL;
}

/* If the system allows no more threads, the others take their tasks. */
void onert_start_pool(Pool *pool) {
    if (!pool->is_needed) return;
    ALLOCATE(pool->workers, pool->threads);
    bool may_spin = pool->threads <= onert_cores(); /* else they take each other's cores */
    call(pool, pool->start, pool->threads, may_spin);
    for (size_t number = 1; number < pool->threads; number++) {
        pool->workers[number] = (Worker){.pool = pool, .number = number};
        onert_start_thread(&pool->workers[number].thread, work, &pool->workers[number]);
    }
}

void onert_stop_pool(Pool *pool) {
    if (!pool->workers) return;
    call(pool, pool->stop, 0, 0);
    for (size_t number = 1; number < pool->threads; number++) onert_join_thread(&pool->workers[number].thread);
}

/* `temporaries` holds the shared memory, and then each thread's scratch. */
void onert_launch(Pool *pool, Launch *launch, const Area *areas, uint8_t *temporaries, size_t shared, size_t scratch) {
    size_t width = FIXED_REGIONS + launch->regions.count / 2;
    int64_t *row = launch->rows;
    row[SHARED] = address_of(temporaries);
    row[SYSCALL] = (uintptr_t)syscall;
    row[TABLE] = address_of(launch->table);
    row[POOL] = address_of(pool->block.data);
    const int64_t *region = launch->regions.at;
    for (size_t at = FIXED_REGIONS; at < width; at++, region += 2) {
        Area area = areas[region[0]];
        size_t offset = region[1]; /* only an empty tensor's can be past the end */
        row[at] = address_of(area.data + (offset < area.size ? offset : area.size));
    }
    for (size_t thread = 0; thread < pool->threads; thread++) {
        if (thread) memcpy(row + thread * width, row, width * sizeof *row);
        row[thread * width + SCRATCH] = address_of(temporaries + shared + thread * scratch);
    }
    pool->lead((int64_t[]){TABLE, 0, POOL, 0, width * sizeof *row}, row);
}
