// Probes of the buffers that a launch is given.

// Odd, so that a step loses nothing, and steps taken in another order give another word.
#define STRIDE 1664525u

// Takes `rounds` steps on each of `count` words.
//
// Launch:  one work-item per word, any group size; surplus work-items do nothing.
__kernel void advance_words(const Slice slice, __global uint *words, const uint count,
                            const uint rounds, const uint step)
{
    const uint index = global_index(slice);
    if (index >= count)
        return;
    uint word = words[index];
    for (uint turn = 0; turn < rounds; turn++)
        word = word * STRIDE + step;
    words[index] = word;
}

// Adds two views, either of which may be short or empty.
//
// Launch:  one work-item per sum, any group size; surplus work-items do nothing.
__kernel void add_views(const Slice slice, __global const uint *left, const uint left_count,
                        __global const uint *right, const uint right_count, __global uint *sums,
                        const uint count)
{
    const uint index = global_index(slice);
    if (index < count)
        sums[index] = (index < left_count ? left[index] : 0) + (index < right_count ? right[index] : 0);
}
