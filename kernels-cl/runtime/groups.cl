// Probes of what a group shares: local memory, barriers and the collectives.
// A parameter `size` is the group size, which a twin has no other way to know.

// Two such arrays are all the local memory that a kernel may use.
#define HALF_BLOCK 2048
#define HEAD_WORDS 16

// Reverses blocks of 2 * HALF_BLOCK words, through two local arrays.
//
// Launch:  one group per block, any group size.
__kernel void reverse_in_arrays(const Slice slice, __global const uint *from, __global uint *to)
{
    __local uint low[HALF_BLOCK];
    __local uint high[HALF_BLOCK];
    const uint start = group_index(slice) * 2 * HALF_BLOCK;
    FOR_EACH_IN_GROUP(index, HALF_BLOCK) {
        low[index] = from[start + index];
        high[index] = from[start + HALF_BLOCK + index];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_IN_GROUP(index, HALF_BLOCK) {
        to[start + index] = high[HALF_BLOCK - 1 - index];
        to[start + HALF_BLOCK + index] = low[HALF_BLOCK - 1 - index];
    }
}

// Reverses blocks of `block` words. The first few pass through an array, which `local_words` must
// not overlap.
//
// Launch:  one group per block, any group size, and block - HEAD_WORDS local words.
__kernel void reverse_in_argument(const Slice slice, __global const uint *from, __global uint *to,
                                  const uint block AND_LOCAL_WORDS)
{
    __local uint head[HEAD_WORDS];
    const uint start = group_index(slice) * block;
    FOR_EACH_IN_GROUP(index, block) {
        if (index < HEAD_WORDS)
            head[index] = from[start + index];
        else
            local_words[index - HEAD_WORDS] = from[start + index];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_IN_GROUP(index, block) {
        const uint other = block - 1 - index;
        to[start + index] = other < HEAD_WORDS ? head[other] : local_words[other - HEAD_WORDS];
    }
}

// In turn t, each word takes a step by the word 1 + 37 t places on in its group. Group g takes
// rounds + g turns.
//
// Launch:  one work-item per word, in whole groups.
__kernel void barriers_in_a_loop(const Slice slice, __global uint *words, const uint size,
                                 const uint rounds)
{
    __local uint ring[1024];
    uint word = words[global_index(slice)];
    for (uint turn = 0; turn < rounds + group_index(slice); turn++) {
        ring[local_index()] = word;
        barrier(CLK_LOCAL_MEM_FENCE);
        word = word * STRIDE + ring[(local_index() + 1 + 37 * turn) % size];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    words[global_index(slice)] = word;
}

// Each word first takes as many steps of 1 as its low three bits say, so that work-items reach the
// barrier apart. By its route, a group then reverses its words through local memory (1), rotates
// them by one through global memory (2), or passes no barrier (0).
//
// Launch:  one work-item per word, in whole groups.
// Scratch: passed, by word.
__kernel void barriers_in_branches(const Slice slice, __global uint *words, const uint size,
                                   __global const uint *routes, __global uint *passed)
{
    __local uint mirror[1024];
    const uint route = routes[group_index(slice)], start = group_index(slice) * size;
    uint word = words[global_index(slice)];
    for (uint left = word % 8; left > 0; left--)
        word = word * STRIDE + 1;
    if (route == 1) {
        mirror[local_index()] = word;
        barrier(CLK_LOCAL_MEM_FENCE);
        word = mirror[size - 1 - local_index()];
    } else if (route == 2) {
        passed[global_index(slice)] = word;
        barrier(CLK_GLOBAL_MEM_FENCE);
        word = passed[start + (local_index() + 1) % size];
    }
    words[global_index(slice)] = word;
}

// Runs each collective, on one scratch.
//
// Launch:  one work-item per value, in whole groups.
// Writes:  three words for each value: both parts of its prefix sum, and the sum of the squares.
__kernel void ROOM_FOR(1024) run_collectives(const Slice slice, __global const uint *values,
                                             const uint size, __global uint *sums)
{
    __local GroupScratch scratch;
    const uint index = group_index(slice) * size + local_index();
    const PrefixSum prefix = group_prefix_sum(values[index], &scratch);
    sums[3 * index] = prefix.before;
    sums[3 * index + 1] = prefix.total;
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[3 * index + 2] = group_sum(values[index] * values[index], &scratch);
}
