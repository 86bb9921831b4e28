// Tables that a kernel takes whole, as one argument, and whose rows are structs of 32-bit fields.
// A block starts with the events' offsets, so it also serves wherever those are asked for.

#define UNROLL _Pragma("unroll")
#define NONE (-1)

typedef struct {
    uint events;
    uint alignment; // of each column, in words
} Shape;

// The rows of one event, counted from 0.
typedef struct {
    __global uint *words;
    uint stride;
    uint first; // the row of the batch that is its row 0
} Table;

Table rows_of(__global const uint *block, const Shape shape, const uint event)
{
    const uint mask = shape.alignment - 1;
    const Table table = {(__global uint *)block + ((shape.events + 1 + mask) & ~mask) + block[event],
                         (block[shape.events] + mask) & ~mask, block[event]};
    return table;
}

__global uint *cell(const Table table, const uint column, const int row)
{
    return table.words + (ulong)column * table.stride + row;
}

// Of a table with one column.
int value_at(const Table table, const int row) { return table.words[row]; }

// Defines load_Type() and store_Type(). The compiler drops the loads of fields that go unused.
#define RECORD(Type)                                                          \
    typedef union {                                                           \
        Type record;                                                          \
        uint words[sizeof(Type) / 4];                                         \
    } Type##Words;                                                            \
    INLINE Type load_##Type(const Table table, const int row)                 \
    {                                                                         \
        Type##Words both;                                                     \
        UNROLL for (uint column = 0; column < sizeof(Type) / 4; column++)     \
            both.words[column] = *cell(table, column, row);                   \
        return both.record;                                                   \
    }                                                                         \
    INLINE void store_##Type(const Table table, const int row, const Type record) \
    {                                                                         \
        const Type##Words both = {record};                                    \
        UNROLL for (uint column = 0; column < sizeof(Type) / 4; column++)     \
            *cell(table, column, row) = both.words[column];                   \
    }

// A row of a table.
typedef struct {
    uint at; // in the batch
    uint event;
    int index; // in the event
} Row;

// False beyond the last row.
bool find_row(Row *row, const uint at, __global const uint *offsets, const Shape shape)
{
    if (at >= offsets[shape.events])
        return false;
    const Event event = event_with(at, offsets, shape.events);
    const Row found = {at, event.number, (int)(at - event.rows.first)};
    *row = found;
    return true;
}

// Declares `row`, or ends a work-item that has none. OPEN() gives a table's rows in its event.
#define TAKE_ROW(at, offsets)                \
    Row row;                                 \
    if (!find_row(&row, at, offsets, shape)) \
        return
#define OPEN(block) rows_of(block, shape, row.event)
