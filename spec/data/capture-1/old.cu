struct node { node *next; int step; };
struct options { int *out; float scale; int table[30]; };
__constant__ int offset = 0;
__global__ void walk(node *at, const int *flags, options o) {
    int sum = offset + o.table[29];
    for (; at; at = at->next) sum += at->step;
    o.out[int(sum * o.scale)] = 1;
    if (flags[3] > 0) o.out[0] = 2;
}
