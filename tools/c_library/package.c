/* From a package's bytes to its description, its weights and code that can run. */
#include "loader.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { VERSION = 2, FORMAT_PAGE = 4096 };
typedef struct { char magic[8]; uint64_t version, text_bytes, code, weights, end, front_sum, weights_sum; } Header;
typedef struct { uint32_t tables[8][256]; } Crc; /* a table for each byte of a word */

static void prepare_crc(Crc *crc) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t rest = byte;
        for (int bit = 0; bit < 64; bit++) {
            rest = rest >> 1 ^ (0xedb88320 & -(rest & 1));
            crc->tables[bit / 8][byte] = rest;
        }
    }
}

static inline uint32_t crc_after(const Crc *crc, uint32_t state, uint64_t word) {
    const uint32_t(*of)[256] = crc->tables;
    uint32_t low = (uint32_t)word ^ state, high = word >> 32;
    return of[3][high & 255] ^ of[2][high >> 8 & 255] ^ of[1][high >> 16 & 255] ^ of[0][high >> 24] ^
           of[7][low & 255] ^ of[6][low >> 8 & 255] ^ of[5][low >> 16 & 255] ^ of[4][low >> 24];
}

static inline uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static uint64_t page_sum(const uint8_t *page) {
    enum { QUARTER = FORMAT_PAGE / 4 }; /* sums that do not wait for each other keep up with memory */
    uint64_t sum = 0;
    for (const uint8_t *at = page; at < page + QUARTER; at += 8)
        sum += word_at(at) + word_at(at + QUARTER) + word_at(at + 2 * QUARTER) + word_at(at + 3 * QUARTER);
    return sum;
}

static bool is_intact(const Header *header, const uint8_t *file, size_t size) {
    bool is_ordered = header->end == size && header->weights <= size && header->code < header->weights &&
                      header->code >= sizeof *header && header->text_bytes <= header->code - sizeof *header;
    if (header->version != VERSION || !is_ordered || (header->code | header->weights | size) % FORMAT_PAGE)
        return false;
    Crc crc;
    prepare_crc(&crc);
    uint32_t front = UINT32_MAX, weights = UINT32_MAX;
    for (size_t at = sizeof *header; at < header->weights; at += 8) front = crc_after(&crc, front, word_at(file + at));
    for (size_t at = header->weights; at < size; at += FORMAT_PAGE)
        weights = crc_after(&crc, weights, page_sum(file + at));
    return (front ^ UINT32_MAX) == header->front_sum && (weights ^ UINT32_MAX) == header->weights_sum;
}

static Header checked_header(const char *name, const uint8_t *file, size_t size) {
    Header header = {0};
    copy_bytes(&header, file, size < sizeof header ? size : sizeof header);
    if (!memcmp(header.magic, "PK\3\4", 4)) FAIL("%s is a zip, whose weights cannot be mapped; unzip it", name);
    if (memcmp(header.magic, "ONERTPRG", sizeof header.magic))
        FAIL("%s is not a compiled package; make one with onert-py compile", name);
    if (header.version > VERSION)
        FAIL("%s has version %llu of the compiled format, and this library reads %d; write a newer one with "
             "onert-py c-library", name, (unsigned long long)header.version, VERSION);
    if (!is_intact(&header, file, size))
        FAIL("%s is damaged and fails its checksum; copy or compile the package again", name);
    return header;
}

static uint8_t *mapped(Area *mapping, size_t size, int protection, int flags, int descriptor) {
    void *data = mmap(NULL, size, protection, MAP_PRIVATE | MAP_POPULATE | flags, descriptor, 0);
    if (data == MAP_FAILED)
        onert_fail(errno == ENOMEM ? NNFW_STATUS_OUT_OF_MEMORY : NNFW_STATUS_ERROR, "cannot map the package: %s",
                   strerror(errno));
    *mapping = (Area){data, size};
    return data;
}

/* The file's own pages serve where the system forbids writing code, and a copy where the mount is noexec. */
static uint8_t *runnable(Area *copy, const uint8_t *file, int descriptor, size_t offset, size_t size) {
    size_t start = offset - offset % sysconf(_SC_PAGESIZE);
    int code = PROT_READ | PROT_EXEC, in_place = MAP_PRIVATE | MAP_FIXED;
    uint8_t *pages = (uint8_t *)file + start;
    if (descriptor != NO_FILE && mmap(pages, offset + size - start, code, in_place, descriptor, start) == pages)
        return (uint8_t *)file + offset;
    memcpy(mapped(copy, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS, NO_FILE), file + offset, size);
    __builtin___clear_cache((char *)copy->data, (char *)copy->data + size);
    if (mprotect(copy->data, size, code))
        FAIL("this system forbids running copied code (%s); load the package from a mount that allows programs",
             strerror(errno));
    return copy->data;
}

static void open_content(Program *program, const char *name, const uint8_t *file, size_t size, int descriptor) {
    Header header = checked_header(name, file, size);
    size_t code_bytes = header.weights - header.code;
    uint8_t *code = runnable(&program->code_copy, file, descriptor, header.code, code_bytes);
    program->areas[CODE] = (Area){code, code_bytes};
    program->areas[WEIGHTS] = (Area){(uint8_t *)file + header.weights, size - header.weights};
    memcpy(ALLOCATE(program->description, header.text_bytes + 1), file + sizeof header, header.text_bytes);
}

void onert_open_memory(Program *program, const void *content, size_t size) {
    if ((uintptr_t)content % ALIGNMENT) content = memcpy(onert_reserve(&(Buffer){0}, size, 0), content, size);
    open_content(program, "the buffer", content, size, NO_FILE);
}

static bool has_file(const char *folder, const char *name, char path[PATH_MAX]) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && !access(path, F_OK);
}

void onert_open_path(Program *program, const char *path) {
    char inner[PATH_MAX];
    struct stat status;
    if (has_file(path, "model.program", inner))
        path = inner;
    else if (has_file(path, "code.bin", inner))
        FAIL("%s has version 1 of the compiled format, which only Python reads; compile the model again", path);
    int descriptor = program->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe would block */
    if (descriptor < 0 || fstat(descriptor, &status)) FAIL("cannot read %s: %s", path, strerror(errno));
    size_t size = S_ISREG(status.st_mode) ? status.st_size : 0;
    const uint8_t *file = size ? mapped(&program->file_mapping, size, PROT_READ, 0, descriptor) : NULL;
    open_content(program, path, file, size, descriptor);
    close(descriptor);
    program->descriptor = NO_FILE;
}

void onert_close_package(Program *program) {
    if (program->descriptor != NO_FILE) close(program->descriptor);
    if (program->file_mapping.data) munmap(program->file_mapping.data, program->file_mapping.size);
    if (program->code_copy.data) munmap(program->code_copy.data, program->code_copy.size);
}
