//! Runs small kernels on a GPU, to see whether it computes correctly and how fast. A worker does
//! one step at a time, and only observes: the caller makes the inputs and judges the outputs.

mod client;
mod cuda;
mod pcie;
mod timing;
mod vulkan;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::client::Worker;
use super::nvml::Nvml;
use crate::facts::{Luid, PciAddress};

/// The elements that the three vector kernels write, and the products that each one sums.
pub const SUMS: usize = 256;
pub const TERMS: usize = 8;

/// The most words that a kernel reads, and the most that it writes.
const EXCHANGE_WORDS: usize = 2 * SUMS * TERMS;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Target {
    /// One entry of Vulkan's list, and its position, which settles only between entries that are
    /// otherwise alike.
    Vulkan(VulkanIdentity, usize),
    Cuda(Uuid),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VulkanIdentity {
    name: String,
    driver: Option<String>,
    uuid: Option<Uuid>,
    luid: Option<Luid>,
    pci: Option<PciAddress>,
}

impl From<&crate::facts::VulkanDevice> for VulkanIdentity {
    fn from(device: &crate::facts::VulkanDevice) -> Self {
        Self {
            name: device.name.clone(),
            driver: device.driver_name.clone(),
            uuid: device.uuid,
            luid: device.luid,
            pci: device.pci,
        }
    }
}

/// Each kernel reads integers, converts them to its own type, and writes integers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kernel {
    /// Output `i` sums the products of the `TERMS` pairs of inputs that start at `2 * TERMS * i`.
    Fp32,
    /// The same in half precision.
    Fp16,
    /// The same, where a product is the dot product of four signed bytes.
    IntegerDot,
    /// An `m` by `k` matrix times the `k` by `n` one that follows it, both by rows.
    Matrix { m: u32, n: u32, k: u32 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    Open(Target),
    Compute(Kernel, Vec<i32>),
    /// Takes a buffer of at most this many MiB, and writes a pattern to all of it.
    Hold(u32),
    /// Times reading the buffer.
    Read,
    /// Times copying from the host into the buffer, then looks at this device's PCIe link.
    Upload(Option<PciAddress>),
    Release,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Done {
    /// The kernels that the device can run.
    Opened(Vec<Kernel>),
    Computed(Vec<i32>),
    /// The MiB that the buffer has.
    Held(u32),
    Read {
        /// `None` if the device has no clock.
        bytes_per_second: Option<u64>,
        /// Whether the pattern read back as it was written.
        is_intact: bool,
    },
    Uploaded {
        bytes_per_second: Option<u64>,
        link: Option<LinkState>,
    },
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkState {
    pub width: u32,
    pub generation: u32,
    pub max_width: u32,
    pub max_generation: u32,
    /// The newest generation that the slot allows this card.
    pub slot_generation: Option<u32>,
}

/// Why a step was not done. Each text names the call and its error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// The test cannot be made here, which says nothing against the GPU.
    Unavailable(String),
    OutOfMemory,
    DeviceLost(String),
    Failed(String),
    /// The worker died in the driver; the text says how.
    Crashed(String),
    /// The worker gave no answer in this many seconds.
    Hung(f64),
}

/// A part of the buffer, in MiB.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    length: u32,
}

/// What each API must do. Times are seconds on the GPU's own clock, or `None` if it has none.
trait Device {
    fn kernels(&self) -> Vec<Kernel>;
    /// Gives `EXCHANGE_WORDS` words, of which the kernel has written the first.
    fn compute(&mut self, kernel: Kernel, input: &[i32]) -> Result<Vec<i32>, Fault>;
    /// Gives the MiB taken, which the device's limits may make fewer.
    fn allocate(&mut self, mebibytes: u32) -> Result<u32, Fault>;
    fn release(&mut self);
    /// The longest span that one kernel can reach.
    fn longest_span(&self) -> u32;
    fn fill(&mut self, span: Span) -> Result<(), Fault>;
    /// Reads the span `passes` times, and compares each word with the pattern plus `shift`.
    fn read(&mut self, span: Span, passes: u32, shift: u32) -> Result<Reading, Fault>;
    /// Copies this many MiB from pinned host memory to the start of the buffer.
    fn upload(&mut self, mebibytes: u32) -> Result<Option<f64>, Fault>;
}

struct Reading {
    seconds: Option<f64>,
    differs: bool,
}

/// The device that a worker keeps open from step to step.
pub(super) struct Open {
    device: Box<dyn Device>,
    buffer: Option<timing::Buffer>,
}

/// Does one step, inside a worker.
pub(super) fn perform(open: &mut Option<Open>, step: &Step) -> Result<Done, Fault> {
    match (step, open.as_mut()) {
        (Step::Open(target), _) => {
            let device: Box<dyn Device> = match target {
                Target::Vulkan(identity, position) => Box::new(vulkan::open(identity, *position)?),
                Target::Cuda(uuid) => Box::new(cuda::Cuda::open(*uuid)?),
            };
            Ok(Done::Opened(open.insert(Open { device, buffer: None }).device.kernels()))
        }
        (Step::Compute(kernel, input), Some(open)) if input.len() <= EXCHANGE_WORDS => {
            open.device.compute(*kernel, input).map(Done::Computed)
        }
        (Step::Hold(mebibytes), Some(Open { device, buffer: slot @ None })) => {
            Ok(Done::Held(slot.insert(timing::Buffer::hold(&mut **device, *mebibytes)?).mebibytes))
        }
        (Step::Read, Some(Open { device, buffer: Some(buffer) })) => buffer.read(&mut **device),
        (Step::Upload(address), Some(Open { device, buffer: Some(buffer) })) => {
            // Started first, so that the link is looked at before it can idle again.
            let nvml = address.and_then(|_| Nvml::start().ok());
            let bytes_per_second = buffer.upload(&mut **device)?;
            let link = address.and_then(|it| pcie::link(nvml.as_ref(), it));
            Ok(Done::Uploaded { bytes_per_second, link })
        }
        (Step::Release, Some(open)) => {
            open.buffer = None;
            open.device.release();
            Ok(Done::Nothing)
        }
        _ => Err(Fault::Unavailable("the test's steps came out of order".to_owned())),
    }
}
