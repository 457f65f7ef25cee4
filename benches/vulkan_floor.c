/* The least that a full answer can cost: create an instance, enumerate, and tear down. */
#include <vulkan/vulkan.h>

int main(void) {
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
    VkInstance instance;
    VkPhysicalDevice devices[64];
    uint32_t count = 64;
    if (vkCreateInstance(&info, 0, &instance) || vkEnumeratePhysicalDevices(instance, &count, devices))
        return 1;
    vkDestroyInstance(instance, 0);
    return count == 0;
}
