/* Discovers on threads, and exits at once. */
#include <stdio.h>
#include <whichgpu.h>

int main(void) {
    whichgpu_options options = {.size = sizeof options, .timeout_ms = 3000};
    whichgpu_list *list;
    size_t count;
    if (whichgpu_discover(&options, &list) != WHICHGPU_OK || whichgpu_list_count(list, &count) != WHICHGPU_OK)
        return 1;
    printf("%zu GPUs\n", count);
    whichgpu_list_free(list);
    return 0;
}
