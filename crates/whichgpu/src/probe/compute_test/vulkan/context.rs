//! An open device, and the one command buffer through which all work is submitted and timed.

use std::{collections::BTreeMap, io::Cursor};

use ash::vk;

use super::fault;
use crate::probe::{compute_test::Fault, vulkan::Instance};

/// SPIR-V code.
pub type Shader = &'static [u8];

/// Each handle is null until it is made, and destroying a null handle does nothing.
pub struct Context {
    pub device: ash::Device,
    pub limits: vk::PhysicalDeviceLimits,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub largest_allocation: Option<u64>,
    /// How many bits of a timestamp count. 0 if the queue has no clock.
    pub clock_bits: u32,
    queue: vk::Queue,
    command_pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    timestamps: vk::QueryPool,
    set_layout: vk::DescriptorSetLayout,
    descriptor_pool: vk::DescriptorPool,
    set: vk::DescriptorSet,
    layout: vk::PipelineLayout,
    pipelines: BTreeMap<Shader, vk::Pipeline>,
    /// It must outlive the device.
    _instance: Instance,
}

const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;
const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

impl Context {
    pub fn new(
        instance: Instance,
        gpu: vk::PhysicalDevice,
        device: ash::Device,
        family: u32,
    ) -> Self {
        Self {
            // SAFETY: the handle is this instance's.
            limits: unsafe { instance.raw.get_physical_device_properties(gpu) }.limits,
            // SAFETY: as above.
            memory: unsafe { instance.raw.get_physical_device_memory_properties(gpu) },
            // SAFETY: the device was created with one queue of this family.
            queue: unsafe { device.get_device_queue(family, 0) },
            device,
            largest_allocation: None,
            clock_bits: 0,
            command_pool: Default::default(),
            commands: Default::default(),
            timestamps: Default::default(),
            set_layout: Default::default(),
            descriptor_pool: Default::default(),
            set: Default::default(),
            layout: Default::default(),
            pipelines: BTreeMap::new(),
            _instance: instance,
        }
    }

    pub fn prepare(&mut self, family: u32) -> Result<(), Fault> {
        self.prepare_commands(family).map_err(fault("creating a command buffer"))?;
        self.prepare_bindings().map_err(fault("creating a descriptor set"))
    }

    fn prepare_commands(&mut self, family: u32) -> Result<(), vk::Result> {
        let pool = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(family);
        let buffer = vk::CommandBufferAllocateInfo::default().command_buffer_count(1);
        let queries =
            vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: the structures outlive the calls, and the pool is this device's.
        unsafe {
            self.command_pool = self.device.create_command_pool(&pool, None)?;
            self.commands =
                self.device.allocate_command_buffers(&buffer.command_pool(self.command_pool))?[0];
            self.timestamps = self.device.create_query_pool(&queries, None)?;
        }
        Ok(())
    }

    /// Every shader has two buffers, its data and its output, and one word of push constants.
    fn prepare_bindings(&mut self) -> Result<(), vk::Result> {
        let binding = vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(STORAGE)
            .descriptor_count(1)
            .stage_flags(COMPUTE);
        let bindings = [binding.binding(0), binding.binding(1)];
        let set_layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let sizes = [vk::DescriptorPoolSize { ty: STORAGE, descriptor_count: 2 }];
        let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        // SAFETY: the structures outlive the calls.
        unsafe {
            self.set_layout = self.device.create_descriptor_set_layout(&set_layout, None)?;
            self.descriptor_pool = self.device.create_descriptor_pool(&pool, None)?;
        }
        let set_layouts = [self.set_layout];
        let set = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.descriptor_pool)
            .set_layouts(&set_layouts);
        let constants = [vk::PushConstantRange { stage_flags: COMPUTE, offset: 0, size: 4 }];
        let layout = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(&constants);
        // SAFETY: the structures outlive the calls, and their handles were made above.
        unsafe {
            self.set = self.device.allocate_descriptor_sets(&set)?[0];
            self.layout = self.device.create_pipeline_layout(&layout, None)?;
        }
        Ok(())
    }

    /// Compiles a shader on its first use. `shape` is for the one with cooperative matrices.
    pub fn pipeline(
        &mut self,
        shader: Shader,
        shape: Option<[u32; 3]>,
    ) -> Result<vk::Pipeline, Fault> {
        if let Some(&pipeline) = self.pipelines.get(shader) {
            return Ok(pipeline);
        }
        let words = ash::util::read_spv(&mut Cursor::new(shader))
            .map_err(|error| Fault::Unavailable(format!("our shader is damaged: {error}")))?;
        let info = vk::ShaderModuleCreateInfo::default().code(&words);
        // SAFETY: the code is valid SPIR-V, and uses only features that were enabled.
        let module = unsafe { self.device.create_shader_module(&info, None) }
            .map_err(fault("vkCreateShaderModule"))?;
        let sides = shape.unwrap_or_default().map(u32::to_ne_bytes);
        let entries = [0, 1, 2].map(|id| vk::SpecializationMapEntry {
            constant_id: id,
            offset: 4 * id,
            size: 4,
        });
        let constants =
            vk::SpecializationInfo::default().map_entries(&entries).data(sides.as_flattened());
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(COMPUTE)
            .module(module)
            .name(c"main");
        if shape.is_some() {
            stage = stage
                .specialization_info(&constants)
                .flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
        // SAFETY: the structures outlive the call, and a pipeline does not need its module later.
        let created = unsafe {
            let created = self.device.create_compute_pipelines(Default::default(), &[info], None);
            self.device.destroy_shader_module(module, None);
            created
        };
        let pipeline = created.map_err(|(_, error)| fault("vkCreateComputePipelines")(error))?[0];
        self.pipelines.insert(shader, pipeline);
        Ok(pipeline)
    }

    pub fn dispatch(
        &self,
        pipeline: vk::Pipeline,
        buffers: [vk::DescriptorBufferInfo; 2],
        [x, y, z]: [u32; 3],
        first_word: u32,
    ) -> Result<Option<f64>, Fault> {
        let writes = [0, 1].map(|binding| {
            vk::WriteDescriptorSet::default()
                .dst_set(self.set)
                .dst_binding(binding)
                .descriptor_type(STORAGE)
                .buffer_info(std::slice::from_ref(&buffers[binding as usize]))
        });
        // SAFETY: no submission is using the set, and each range lies within its buffer.
        unsafe { self.device.update_descriptor_sets(&writes, &[]) };
        let (point, constants) = (vk::PipelineBindPoint::COMPUTE, first_word.to_ne_bytes());
        // SAFETY: the command buffer is recording, and the grid stays within the buffers.
        self.submit(|device, commands| unsafe {
            device.cmd_bind_pipeline(commands, point, pipeline);
            device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &[self.set], &[]);
            device.cmd_push_constants(commands, self.layout, COMPUTE, 0, &constants);
            device.cmd_dispatch(commands, x, y, z);
        })
    }

    pub fn copy(&self, from: vk::Buffer, to: vk::Buffer, bytes: u64) -> Result<Option<f64>, Fault> {
        let regions = [vk::BufferCopy::default().size(bytes)];
        // SAFETY: the command buffer is recording, and the caller keeps within both buffers.
        self.submit(|device, commands| unsafe {
            device.cmd_copy_buffer(commands, from, to, &regions)
        })
    }

    /// Runs the commands and waits for them, and gives their seconds on the GPU's clock. The wait
    /// has no limit, since the parent ends a worker that hangs.
    fn submit(
        &self,
        record: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<Option<f64>, Fault> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let (device, commands) = (&self.device, self.commands);
        let stamp = |query| {
            if self.clock_bits > 0 {
                // SAFETY: the command buffer is recording, and the query has been reset.
                unsafe {
                    device.cmd_write_timestamp(
                        commands,
                        Stage::BOTTOM_OF_PIPE,
                        self.timestamps,
                        query,
                    )
                };
            }
        };
        // SAFETY: the last submission has ended, so the command buffer is free.
        unsafe {
            device
                .begin_command_buffer(commands, &Default::default())
                .map_err(fault("vkBeginCommandBuffer"))?;
            device.cmd_reset_query_pool(commands, self.timestamps, 0, 2);
        }
        stamp(0);
        record(device, commands);
        stamp(1);
        // Later submissions and the host must see what this one wrote.
        let written = [vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ)];
        let (from, to) = (Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | Stage::HOST);
        let batch = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
        // SAFETY: the command buffer is recording, and only this thread uses the queue.
        unsafe {
            device.cmd_pipeline_barrier(commands, from, to, Default::default(), &written, &[], &[]);
            device.end_command_buffer(commands).map_err(fault("vkEndCommandBuffer"))?;
            device
                .queue_submit(self.queue, &[batch], vk::Fence::null())
                .map_err(fault("vkQueueSubmit"))?;
            device.queue_wait_idle(self.queue).map_err(fault("vkQueueWaitIdle"))?;
        }
        (self.clock_bits > 0).then(|| self.seconds_between_stamps()).transpose()
    }

    fn seconds_between_stamps(&self) -> Result<f64, Fault> {
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        let mut stamps = [0_u64; 2];
        // SAFETY: both queries were written by the submission that has just ended.
        unsafe { self.device.get_query_pool_results(self.timestamps, 0, &mut stamps, flags) }
            .map_err(fault("vkGetQueryPoolResults"))?;
        let counted = u64::MAX >> 64_u32.saturating_sub(self.clock_bits);
        let ticks = stamps[1].wrapping_sub(stamps[0]) & counted;
        Ok(ticks as f64 * f64::from(self.limits.timestamp_period) / 1e9)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let device = &self.device;
        // SAFETY: every submission has been waited for, and nothing here is used again.
        unsafe {
            self.pipelines.values().for_each(|&it| device.destroy_pipeline(it, None));
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_pool(self.descriptor_pool, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
            device.destroy_query_pool(self.timestamps, None);
            device.destroy_command_pool(self.command_pool, None);
            device.destroy_device(None);
        }
    }
}
