/* Lets an allocator tell `coincide run` about the blocks that it cuts from a pool of device memory, or keeps
 * for reuse. Copy this file into your project. It is for host code in C or C++, and needs no library of ours.
 * Outside `coincide run`, each function returns the pointer that it is given.
 *
 *     void *allocate(size_t bytes) { return coincide_hand_out(find_block(bytes), bytes); }
 *     void release(void *pointer) { recycle(coincide_take_back(pointer)); }
 */
#ifndef COINCIDE_H
#define COINCIDE_H

#include <stddef.h>

#ifdef __linux__
#include <dlfcn.h>

/* Calls an entry point that only `coincide run` has. `known` keeps its address, or its own if there is none. */
static inline void *coincide_describe_block(const char *name, void **known, void *pointer, size_t bytes)
{
    void *address = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!address) {
        void *program = dlopen(NULL, RTLD_LAZY);
        address = program ? dlsym(program, name) : NULL;
        address = address ? address : (void *)known;
        __atomic_store_n(known, address, __ATOMIC_RELAXED);
    }
    if (address != (void *)known) {
        int (*describe)(void **, size_t);
        __builtin_memcpy(&describe, &address, sizeof describe);
        describe(&pointer, bytes);
    }
    return pointer;
}
#else
#define coincide_describe_block(name, known, pointer, bytes) ((void)(known), (void)(bytes), (pointer))
#endif

/* Call this with a block that is about to be handed out, and the size that was asked for. Hand out the pointer
 * that it returns. Under coincide, that is another address for the same memory, with nothing on either side
 * of it, and the block counts as uninitialised. */
static inline void *coincide_hand_out(void *block, size_t bytes)
{
    static void *known;
    return coincide_describe_block("coincideHandOut", &known, block, bytes);
}

/* Call this with a pointer that comes back to the allocator. It returns the block's own address. Work that is
 * already enqueued may still use the pointer, and any later use of it is reported. */
static inline void *coincide_take_back(void *pointer)
{
    static void *known;
    return coincide_describe_block("coincideTakeBack", &known, pointer, 0);
}

#endif
