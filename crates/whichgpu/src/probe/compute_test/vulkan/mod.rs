//! The test through Vulkan. The shaders' sources are in `../shaders`, beside their compiled copies.

mod context;
mod memory;
mod open;

use std::collections::BTreeMap;

use ash::vk;

pub use self::open::open;
use self::{
    context::{Context, Shader},
    memory::{Buffer, Place},
};
use super::{Device, EXCHANGE_WORDS, Fault, Kernel, Reading, SUMS, Span, timing::UPLOAD_MEBIBYTES};

const EXCHANGE_BYTES: u64 = 4 * EXCHANGE_WORDS as u64;
/// As `pattern.glsl` lays the work out.
const GROUPS_PER_MEBIBYTE: u32 = 32;
/// The invocations in a workgroup of each vector kernel.
const GROUP_SIZE: u32 = 128;

/// Names the call in an error.
fn fault(function: &'static str) -> impl Fn(vk::Result) -> Fault {
    move |error| match error {
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => {
            Fault::OutOfMemory
        }
        vk::Result::ERROR_DEVICE_LOST => Fault::DeviceLost(format!("{function} gave {error:?}")),
        _ => Fault::Failed(format!("{function} gave {error:?}")),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Input,
    Output,
    /// The large buffer on the GPU.
    Pattern,
    Upload,
}

pub struct Vulkan {
    context: Context,
    kernels: Vec<Kernel>,
    buffers: BTreeMap<Role, Buffer>,
}

impl Vulkan {
    /// The buffer in this role, which is made with this size if there is none.
    fn buffer(&mut self, role: Role, bytes: u64) -> Result<Buffer, Fault> {
        if let Some(&buffer) = self.buffers.get(&role) {
            return Ok(buffer);
        }
        let place = if role == Role::Pattern { Place::Gpu } else { Place::Host };
        let buffer = self.context.create_buffer(place, bytes)?;
        self.buffers.insert(role, buffer);
        Ok(buffer)
    }

    fn pattern(&self) -> Result<Buffer, Fault> {
        self.buffers.get(&Role::Pattern).copied().ok_or(Fault::OutOfMemory)
    }

    /// Runs a shader on a zeroed output, and gives its seconds and that output.
    fn run(
        &mut self,
        pipeline: vk::Pipeline,
        data: vk::DescriptorBufferInfo,
        groups: [u32; 3],
        first_word: u32,
    ) -> Result<(Option<f64>, Vec<i32>), Fault> {
        let output = self.buffer(Role::Output, EXCHANGE_BYTES)?;
        self.context.with_words(output, |words| words.fill(0))?;
        let bindings = [data, output.range(0, EXCHANGE_BYTES)];
        let seconds = self.context.dispatch(pipeline, bindings, groups, first_word)?;
        Ok((seconds, self.context.with_words(output, |words| words.to_vec())?))
    }

    fn sweep(
        &mut self,
        shader: Shader,
        span: Span,
        passes: u32,
        shift: u32,
    ) -> Result<Reading, Fault> {
        let pipeline = self.context.pipeline(shader, None)?;
        let data = self.pattern()?.range(u64::from(span.start) << 20, u64::from(span.length) << 20);
        let groups = [GROUPS_PER_MEBIBYTE, span.length, passes];
        let (seconds, output) = self.run(pipeline, data, groups, (span.start << 18) + shift)?;
        Ok(Reading { seconds, differs: output[0] != 0 })
    }
}

impl Device for Vulkan {
    fn kernels(&self) -> Vec<Kernel> {
        self.kernels.clone()
    }

    fn compute(&mut self, kernel: Kernel, input: &[i32]) -> Result<Vec<i32>, Fault> {
        let (shader, shape): (Shader, _) = match kernel {
            Kernel::Fp32 => (include_bytes!("../shaders/fp32.spv"), None),
            Kernel::Fp16 => (include_bytes!("../shaders/fp16.spv"), None),
            Kernel::IntegerDot => (include_bytes!("../shaders/integer_dot.spv"), None),
            Kernel::Matrix { m, n, k } => {
                (include_bytes!("../shaders/matrix.spv"), Some([m, n, k]))
            }
        };
        let groups = if shape.is_some() { 1 } else { SUMS as u32 / GROUP_SIZE };
        let pipeline = self.context.pipeline(shader, shape)?;
        let data = self.buffer(Role::Input, EXCHANGE_BYTES)?;
        self.context.with_words(data, |words| words[..input.len()].copy_from_slice(input))?;
        Ok(self.run(pipeline, data.range(0, EXCHANGE_BYTES), [groups, 1, 1], 0)?.1)
    }

    fn allocate(&mut self, mebibytes: u32) -> Result<u32, Fault> {
        self.release();
        let mebibytes = u64::from(mebibytes).min(self.context.largest_buffer() >> 20).max(1);
        self.buffer(Role::Pattern, mebibytes << 20).map(|_| mebibytes as u32)
    }

    fn release(&mut self) {
        if let Some(buffer) = self.buffers.remove(&Role::Pattern) {
            self.context.destroy_buffer(buffer);
        }
    }

    fn longest_span(&self) -> u32 {
        self.context.limits.max_storage_buffer_range >> 20
    }

    fn fill(&mut self, span: Span) -> Result<(), Fault> {
        self.sweep(include_bytes!("../shaders/fill.spv"), span, 1, 0).map(drop)
    }

    fn read(&mut self, span: Span, passes: u32, shift: u32) -> Result<Reading, Fault> {
        self.sweep(include_bytes!("../shaders/read.spv"), span, passes, shift)
    }

    fn upload(&mut self, mebibytes: u32) -> Result<Option<f64>, Fault> {
        let source = self.buffer(Role::Upload, u64::from(UPLOAD_MEBIBYTES) << 20)?;
        self.context.copy(source.raw, self.pattern()?.raw, u64::from(mebibytes) << 20)
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        self.buffers.values().for_each(|&buffer| self.context.destroy_buffer(buffer));
    }
}
