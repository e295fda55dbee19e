/* Reads JSON where it lies, without a tree and without recursion, so what is not asked for costs only a scan. */
#ifndef ONERT_JSON_H
#define ONERT_JSON_H

#include "loader.h"

#include <locale.h>

typedef const char *Json; /* a value's first character, in text that ends with a zero */

/* Goes through an array's values, or an object's keys. */
#define EACH(item, index, container)                  \
    for (size_t index = 0, once_ = 1; once_; once_--) \
        for (Json item = first(container); item; item = next(item), index++)

static Json after_space(const char *text) {
    while (*text == ' ' || *text == '\n' || *text == '\r' || *text == '\t') text++;
    return text;
}

static const char *after_string(Json string) {
    const char *at = string + 1;
    for (; *at != '"'; at++) {
        at += *at == '\\';
        require(*at, "a string has no end");
    }
    return at + 1;
}

static Json after(Json value) {
    if (*value == '"') return after_space(after_string(value));
    if (*value != '[' && *value != '{') return value + strcspn(value, ",]}");
    size_t depth = 0;
    do {
        value += strcspn(value, "\"[]{}");
        require(*value, "a bracket is not closed");
        depth += (*value == '[' || *value == '{') - (*value == ']' || *value == '}');
        value = *value == '"' ? after_string(value) : value + 1;
    } while (depth);
    return after_space(value);
}

static Json first(Json container) {
    require(*container == '[' || *container == '{', "a list or an object");
    Json item = after_space(container + 1);
    return *item == ']' || *item == '}' ? NULL : item;
}

static Json next(Json item) {
    item = after(item);
    if (*item == ':') item = after(after_space(item + 1));
    return *item == ',' ? after_space(item + 1) : NULL;
}

static size_t length(Json container) {
    size_t count = 0;
    for (Json item = first(container); item; item = next(item)) count++;
    return count;
}

static Json item_at(Json array, size_t wanted) {
    EACH(item, at, array) if (at == wanted) return item;
    onert_fail_as_invalid("a list is too short");
}

/* For words that need no escapes. */
static bool is(Json string, const char *word) {
    size_t size = strlen(word);
    return *string == '"' && !strncmp(string + 1, word, size) && string[1 + size] == '"';
}

static Json value_of(Json key) {
    Json colon = after(key);
    require(*key == '"' && *colon == ':', "an object");
    return after_space(colon + 1);
}

/* NULL if it is missing or null. */
static Json optional(Json object, const char *name) {
    EACH(key, at, object) if (is(key, name)) return *value_of(key) == 'n' ? NULL : value_of(key);
    return NULL;
}

static Json member(Json object, const char *name) {
    Json value = optional(object, name);
    require(value, name);
    return value;
}

static int64_t integer(Json number, int64_t least, int64_t most) {
    char *end;
    errno = 0;
    long long value = strtoll(number, &end, 10);
    require(end != number && !errno && *end != '.' && least <= value && value <= most, "a number is out of range");
    return value;
}

static Integers integers(Json array, int64_t least, int64_t most) {
    Integers list = {length(array), NULL};
    ALLOCATE(list.at, list.count);
    EACH(item, at, array) list.at[at] = integer(item, least, most);
    return list;
}

/* Plain strtof would follow the program's locale. */
static float real(Json number) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    require(plain, "the C locale");
    float value = strtof_l(number, NULL, plain);
    freelocale(plain);
    return value;
}

static uint32_t code_unit(const char *digits) {
    require(strspn(digits, "0123456789abcdefABCDEF") >= 4, "an escape");
    return strtoul((char[]){digits[0], digits[1], digits[2], digits[3], 0}, NULL, 16);
}

static char *after_utf8(char *to, uint32_t point) {
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *to++ = (more ? 0xff80 >> more : 0) | point >> 6 * more;
    while (more--) *to++ = 0x80 | (point >> 6 * more & 0x3f);
    return to;
}

/* As UTF-8, on the heap. */
static char *string(Json value) {
    static const char ESCAPED[] = "bfnrt", MEANT[] = "\b\f\n\r\t";
    require(*value == '"', "a string");
    char *text = onert_allocate(after_string(value) - value, 1), *to = text;
    for (const char *at = value + 1; *at != '"'; at++) {
        if (*at != '\\') {
            *to++ = *at;
        } else if (*++at != 'u') {
            const char *known = strchr(ESCAPED, *at);
            *to++ = known ? MEANT[known - ESCAPED] : *at;
        } else {
            uint32_t point = code_unit(at + 1);
            bool is_pair = point >> 10 == 0xd800 >> 10 && at[5] == '\\' && at[6] == 'u';
            to = after_utf8(to, is_pair ? 0x10000 + ((point & 0x3ff) << 10 | (code_unit(at + 7) & 0x3ff)) : point);
            at += is_pair ? 10 : 4;
        }
    }
    return text;
}

#endif
