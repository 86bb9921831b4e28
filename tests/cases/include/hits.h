struct Hits {
    const float *energy;
    unsigned char threshold;
    struct { int *count; int *kept; } selection;
};
