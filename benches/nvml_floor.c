/* The least that a memory answer can cost: start NVML and read one figure. */
#include <dlfcn.h>

int main(void) {
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW), *device;
    if (!nvml)
        return 1;
    int (*start)(void) = dlsym(nvml, "nvmlInit_v2");
    int (*by_index)(unsigned, void **) = dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2");
    int (*read_memory)(void *, unsigned long long *) = dlsym(nvml, "nvmlDeviceGetMemoryInfo");
    unsigned long long memory[3];
    return start() || by_index(0, &device) || read_memory(device, memory);
}
