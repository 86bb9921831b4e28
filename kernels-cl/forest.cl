// Joins two trees. Parents only ever fall, so in any order a component's root is its lowest row.
void unite(__global uint *parent, uint a, uint b)
{
    while (a != b) {
        const uint high = max(a, b);
        b = min(a, b);
        const uint displaced = atomic_min(&parent[high], b);
        a = displaced == high ? b : displaced;
    }
}
