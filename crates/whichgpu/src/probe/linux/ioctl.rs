//! The DRM queries of amdgpu, i915 and xe, laid out as in the kernel's `amdgpu_drm.h`,
//! `i915_drm.h` and `xe_drm.h`. Replies are read as 64-bit words, so a short one is harmless.

use std::{fs::File, os::fd::AsRawFd};

use crate::facts::{Amdgpu, MemoryBus, MemoryRegion};

/// Both drivers' region records are 88 bytes.
const REGION_WORDS: usize = 11;
const MAX_REPLY_BYTES: usize = 1 << 16;

#[repr(C)]
struct AmdgpuInfo {
    reply: u64,
    reply_size: u32,
    query: u32,
    arguments: [u32; 4],
}

#[repr(C)]
struct I915Query {
    item_count: u32,
    flags: u32,
    items: u64,
}

#[repr(C)]
struct I915Item {
    query: u64,
    /// Negative on an error.
    length: i32,
    flags: u32,
    reply: u64,
}

#[repr(C)]
struct XeQuery {
    extensions: u64,
    query: u32,
    size: u32,
    reply: u64,
    reserved: [u64; 2],
}

const _: () = assert!(
    size_of::<AmdgpuInfo>() == 32
        && size_of::<I915Query>() == 16
        && size_of::<I915Item>() == 24
        && size_of::<XeQuery>() == 40
);

const AMDGPU_INFO: libc::Ioctl = libc::_IOW::<AmdgpuInfo>(b'd' as u32, 0x45);
const I915_QUERY: libc::Ioctl = libc::_IOWR::<I915Query>(b'd' as u32, 0x79);
const XE_QUERY: libc::Ioctl = libc::_IOWR::<XeQuery>(b'd' as u32, 0x40);

/// # Safety
///
/// `T` must be the request's structure, and each address in it valid for the size given with it.
unsafe fn ioctl<T>(node: &File, request: libc::Ioctl, argument: &mut T) -> Option<()> {
    // SAFETY: the caller's promise.
    (unsafe { libc::ioctl(node.as_raw_fd(), request, std::ptr::from_mut(argument)) } == 0)
        .then_some(())
}

fn address<T>(buffer: &mut [T]) -> u64 {
    if buffer.is_empty() { 0 } else { buffer.as_mut_ptr().expose_provenance() as u64 }
}

/// The facts that `drm_amdgpu_info_device` gives.
pub fn amdgpu_device(node: &File) -> Option<Amdgpu> {
    const DEV_INFO: u32 = 0x16;
    // The structure as far as `vram_bit_width`, at byte 180. The kernel copies no more.
    let mut reply = [0_u64; 23];
    let mut info = AmdgpuInfo {
        reply: address(&mut reply),
        reply_size: 184,
        query: DEV_INFO,
        arguments: [0; 4],
    };
    // SAFETY: the size is the reply's.
    unsafe { ioctl(node, AMDGPU_INFO, &mut info) }?;
    let (max_memory_clock_khz, ids_flags) = (reply[5], reply[17]);
    let [a, b, c, d, e, f, g, h] = reply[22].to_ne_bytes();
    Some(Amdgpu {
        fusion: Some(ids_flags & 1 != 0),
        vram_type: Some(u32::from_ne_bytes([a, b, c, d])),
        memory_bus: Some(MemoryBus {
            width_bits: u32::from_ne_bytes([e, f, g, h]),
            clock_mhz: (max_memory_clock_khz / 1000).try_into().unwrap_or(0),
        }),
        ..Amdgpu::default()
    })
}

/// Asks once for the length, with an empty buffer, and again for the data.
fn in_two_calls(ask: impl Fn(&mut [u64], usize) -> Option<usize>) -> Option<Vec<u64>> {
    let length = ask(&mut [], 0).filter(|&length| length <= MAX_REPLY_BYTES)?;
    let mut reply = vec![0; length.div_ceil(8)];
    ask(&mut reply, length).map(|_| reply)
}

pub fn i915_regions(node: &File) -> Option<Vec<MemoryRegion>> {
    const MEMORY_REGIONS: u64 = 4;
    let reply = in_two_calls(|reply, length| {
        let mut item = [I915Item {
            query: MEMORY_REGIONS,
            length: length as i32,
            flags: 0,
            reply: address(reply),
        }];
        // SAFETY: one item, whose length fits its buffer.
        unsafe {
            ioctl(
                node,
                I915_QUERY,
                &mut I915Query { item_count: 1, flags: 0, items: address(&mut item) },
            )
        }?;
        item[0].length.try_into().ok()
    })?;
    // The second figure is `unallocated_size`, and all ones when unknown.
    regions(&reply, 2, u64::saturating_sub)
}

pub fn xe_regions(node: &File) -> Option<Vec<MemoryRegion>> {
    const MEM_REGIONS: u32 = 1;
    let reply = in_two_calls(|reply, length| {
        let mut query = XeQuery {
            extensions: 0,
            query: MEM_REGIONS,
            size: length as u32,
            reply: address(reply),
            reserved: [0; 2],
        };
        // SAFETY: the size fits the buffer.
        unsafe { ioctl(node, XE_QUERY, &mut query) }?;
        Some(query.size as usize)
    })?;
    regions(&reply, 1, |_, used| used)
}

/// Parses a list of memory regions from i915 or xe. Each reply starts with a 32-bit count. Each
/// record starts with a 16-bit class (1 is the card's own memory), followed by the size and one
/// more figure.
fn regions(
    reply: &[u64],
    header_words: usize,
    used: fn(u64, u64) -> u64,
) -> Option<Vec<MemoryRegion>> {
    let [a, b, c, d, ..] = reply.first()?.to_ne_bytes();
    let records = reply
        .get(header_words..)?
        .chunks_exact(REGION_WORDS)
        .take(u32::from_ne_bytes([a, b, c, d]) as usize);
    let region = |record: &[u64]| {
        let [a, b, ..] = record[0].to_ne_bytes();
        MemoryRegion {
            on_device: u16::from_ne_bytes([a, b]) == 1,
            total_bytes: record[1],
            used_bytes: used(record[1], record[2]),
        }
    };
    Some(records.map(region).filter(|region| region.total_bytes != u64::MAX).collect())
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    #[test]
    fn request_numbers_are_the_headers() {
        let numbers = [super::AMDGPU_INFO, super::I915_QUERY, super::XE_QUERY].map(|it| it as u32);
        assert_eq!(numbers, [0x4020_6445, 0xc010_6479, 0xc028_6440]);
    }
}
