// Probes of what a launch is given: its arguments and its ids.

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

// Widens each value to 64 bits. Narrow ones precede wide ones, so that padding matters.
//
// Launch:  one group.
__kernel void echo_values(const Slice slice, const uchar a, const ulong b, const short c,
                          const float d, const uchar e, const ushort f, const int g, const long h,
                          const uint i, __global ulong *echo, const uchar j, const uchar k,
                          const float l, const short m, const long n, const int o, const ushort p,
                          const ulong q, const uint r)
{
    if (global_index(slice) != 0)
        return;
    echo[0] = a;
    echo[1] = b;
    echo[2] = (ulong)(long)c;
    echo[3] = as_uint(d);
    echo[4] = e;
    echo[5] = f;
    echo[6] = (ulong)(long)g;
    echo[7] = (ulong)h;
    echo[8] = i;
    echo[9] = j;
    echo[10] = k;
    echo[11] = as_uint(l);
    echo[12] = (ulong)(long)m;
    echo[13] = (ulong)n;
    echo[14] = (ulong)(long)o;
    echo[15] = p;
    echo[16] = q;
    echo[17] = r;
}

// 24 bytes, of which 9 are padding.
typedef struct {
    uchar tiny;
    ulong wide;
    ushort narrow;
    float real;
} Padded;

// Widens a struct's members, and the values on either side of it, to 64 bits.
//
// Launch:  one group.
__kernel void echo_struct(const Slice slice, __global ulong *echo, const uchar before,
                          const Padded padded, const ushort after)
{
    if (global_index(slice) != 0)
        return;
    echo[0] = before;
    echo[1] = padded.tiny;
    echo[2] = padded.wide;
    echo[3] = padded.narrow;
    echo[4] = as_uint(padded.real);
    echo[5] = after;
}

// Writes what each work-item is told of its place.
//
// Launch:  shape[0..3] groups of shape[3..6] work-items.
// Writes:  twelve words for each work-item, in the order of its ids with x fastest: its group's id,
//          its local id, the size of the grid and that of the group, each along the three axes.
__kernel void report_ids(const Slice slice, __global const uint *shape, __global uint *ids)
{
    uint group = 0, item = 0;
    for (uint axis = 3; axis-- > 0;) {
        const uint group_id = slice.first_group[axis] + group_in_slice_along(axis);
        // Wrong ids must not lead out of bounds.
        if (group_id >= shape[axis] || local_index_along(axis) >= shape[3 + axis])
            return;
        group = group * shape[axis] + group_id;
        item = item * shape[3 + axis] + local_index_along(axis);
    }
    __global uint *own = ids + 12 * (group * shape[3] * shape[4] * shape[5] + item);
    for (uint axis = 0; axis < 3; axis++) {
        own[axis] = slice.first_group[axis] + group_in_slice_along(axis);
        own[3 + axis] = local_index_along(axis);
        own[6 + axis] = slice.all_groups[axis];
        own[9 + axis] = group_size_along(axis);
    }
}
