#define SCALED(x) (3 * (x))
