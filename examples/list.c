/* Lists the GPUs, reads each one's free memory again, and picks some.
 *
 *   cc list.c $(pkg-config --cflags --libs whichgpu) -o list
 *   ./list [PATH-OF-THE-whichgpu-BINARY]
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <whichgpu.h>

static void check(whichgpu_status status) {
    if (status != WHICHGPU_OK) {
        fprintf(stderr, "%s\n", whichgpu_last_error());
        exit(1);
    }
}

static void print_bytes(const char *label, uint64_t bytes) {
    if (bytes == WHICHGPU_UNKNOWN_BYTES)
        printf(" %s=unknown", label);
    else
        printf(" %s=%" PRIu64, label, bytes);
}

static void list_gpus(const whichgpu_options *options) {
    whichgpu_list *list;
    whichgpu_monitor *monitor;
    size_t count;
    bool complete;
    check(whichgpu_discover(options, &list));
    check(whichgpu_monitor_open(options, &monitor));
    check(whichgpu_list_count(list, &count));
    check(whichgpu_list_complete(list, &complete));
    printf("%zu GPUs%s\n", count, complete ? "" : ", incomplete");
    for (size_t index = 0; index < count; index++) {
        whichgpu_device gpu = {.size = sizeof gpu};
        whichgpu_memory now = {.size = sizeof now};
        check(whichgpu_list_device(list, index, &gpu));
        printf("%s", gpu.id);
        print_bytes("total", gpu.total_bytes);
        if (gpu.has_uuid && whichgpu_monitor_by_uuid(monitor, gpu.uuid, &now) == WHICHGPU_OK)
            print_bytes("free", now.free_bytes);
        printf("\n");
    }
    whichgpu_monitor_free(monitor);
    whichgpu_list_free(list);
}

static void pick_gpus(const whichgpu_options *options) {
    whichgpu_selection selection = {.size = sizeof selection, .need_bytes = UINT64_C(4) << 30, .runtime = "llama.cpp"};
    whichgpu_list *chosen;
    size_t count;
    if (whichgpu_pick(options, &selection, &chosen) != WHICHGPU_OK) {
        printf("no pick: %s\n", whichgpu_last_error());
        return;
    }
    check(whichgpu_list_variable_count(chosen, &count));
    for (size_t index = 0; index < count; index++) {
        const char *name, *value;
        check(whichgpu_list_variable(chosen, index, &name, &value));
        printf("%s=%s\n", name, value);
    }
    whichgpu_list_free(chosen);
}

int main(int argc, char **argv) {
    whichgpu_options options = {.size = sizeof options, .worker_path = argc > 1 ? argv[1] : NULL};
    list_gpus(&options);
    pick_gpus(&options);
    return 0;
}
