//! Why a unit was not chosen, and why nothing was. All of their wording is here.

use std::fmt;

use super::Room;
use crate::{
    Feature, Kind, Level, Process, RejectionCode, Vendor, facts::backend::Backend,
    util::size::readable,
};

/// Why one unit was not chosen. It reads as a clause that starts in lower case.
#[derive(Clone, Debug, PartialEq)]
pub enum Why {
    Excluded,
    NotNamed,
    OtherKind(Kind),
    OtherVendor(Vendor),
    /// No route to it works. The text is the verdict's reason.
    Unusable(String),
    NoRoute(Vec<Backend>),
    /// The mask, and what is wrong with its value, if anything is.
    HiddenBy(&'static str, Option<String>),
    /// The mask has numbers, and nothing says which card each one is.
    MaskUnmapped(&'static str, Backend),
    /// A slice or partition can be reached only through this backend.
    PartNeeds(Backend),
    Lacks(Feature, Backend),
    MayLack(Feature, Backend),
    /// The runtime's ROCm builds have no kernels for this gfx target.
    NoKernels(String),
    /// It could be used through these backends, and the build has none of them.
    NotInBuild(Vec<Backend>),
    /// The build has a backend for it, and would not use that here.
    BuildObjects(String),
    /// It has less than each GPU must have.
    BelowEach(Room),
    UsedBy(Process),
    /// Its utilisation, in percent.
    Busy(u32),
    MemoryInUse(u64),
    UseUnknown,
    LeasedExclusively,
    /// It has this many leases, and the request is for a unit with none.
    Leased(usize),
    QueuedFor,
    MoreLeases(usize),
    LessBandwidth,
    Larger,
    Holds(Room),
    NotEnoughAlone,
    IntegratedBesideDiscrete,
    KindsNotMixed(Kind),
    NoSharedRoute,
    FreeMemoryUnknown,
    WorseVerdict {
        own: Level,
        chosen: Level,
    },
    ComesLater,
}

impl Why {
    pub fn code(&self) -> RejectionCode {
        use RejectionCode as Code;
        match self {
            Self::Excluded | Self::NotNamed | Self::OtherKind(_) | Self::OtherVendor(_) => {
                Code::NotSelected
            }
            Self::Unusable(_) => Code::Unusable,
            Self::NoRoute(_) | Self::PartNeeds(_) => Code::NoRoute,
            Self::HiddenBy(..) | Self::MaskUnmapped(..) => Code::Hidden,
            Self::Lacks(..) | Self::MayLack(..) => Code::LacksFeature,
            Self::NoKernels(_) | Self::NotInBuild(_) | Self::BuildObjects(_) => Code::NotInBuild,
            Self::BelowEach(room) | Self::Holds(room) if room.claim.queued > 0 => Code::QueuedFor,
            Self::BelowEach(_) | Self::Holds(_) | Self::NotEnoughAlone => Code::TooLittleMemory,
            Self::FreeMemoryUnknown => Code::MemoryUnknown,
            Self::UsedBy(_) | Self::Busy(_) | Self::MemoryInUse(_) | Self::UseUnknown => {
                Code::NotIdle
            }
            Self::LeasedExclusively | Self::Leased(_) => Code::Leased,
            Self::QueuedFor => Code::QueuedFor,
            Self::KindsNotMixed(_) | Self::NoSharedRoute => Code::Incompatible,
            Self::MoreLeases(_)
            | Self::LessBandwidth
            | Self::Larger
            | Self::IntegratedBesideDiscrete
            | Self::WorseVerdict { .. }
            | Self::ComesLater => Code::Outranked,
        }
    }

    /// The change of options that would admit the unit, if there is one.
    pub fn remedy(&self) -> Option<&'static str> {
        Some(match self {
            Self::Excluded => "drop --exclude",
            Self::NotNamed => {
                "name another GPU (row numbers count every GPU, also those that a mask hides)"
            }
            Self::OtherKind(_) => "drop --kind",
            Self::OtherVendor(_) => "drop --vendor",
            Self::NoRoute(_) => "choose another --api or --for",
            Self::MaskUnmapped(_, Backend::Cuda) => {
                "put GPUs' UUIDs in the mask (`whichgpu show` gives them), or drop it and use --gpu"
            }
            Self::HiddenBy(..) | Self::MaskUnmapped(..) => {
                "add --ignore-env if the hidden GPUs are yours to use"
            }
            Self::Lacks(..) | Self::MayLack(..) => "drop --require",
            Self::UsedBy(_) | Self::Busy(_) | Self::MemoryInUse(_) | Self::UseUnknown => {
                "drop --idle"
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Excluded => write!(f, "it is excluded"),
            Self::NotNamed => write!(f, "it was not named"),
            Self::OtherKind(kind) => write!(f, "it is not {kind}"),
            Self::OtherVendor(vendor) => write!(f, "its vendor is not {vendor}"),
            Self::Unusable(reason) => {
                write!(f, "it is unusable ({})", reason.trim_end_matches('.'))
            }
            Self::NoRoute(backends) => write!(f, "it has no {} route", Backend::either(backends)),
            Self::HiddenBy(mask, None) => write!(f, "{mask} hides it"),
            Self::HiddenBy(mask, Some(fault)) => write!(f, "{mask} hides it ({fault})"),
            Self::MaskUnmapped(mask, Backend::Cuda) => write!(
                f,
                "only CUDA knows which card each number in {mask} is \
                 (use UUIDs, or where NVML works, CUDA_DEVICE_ORDER=PCI_BUS_ID)"
            ),
            Self::MaskUnmapped(mask, _) => {
                write!(f, "nothing says which card each number in {mask} is, so it may be hidden")
            }
            Self::PartNeeds(backend) => write!(f, "only {backend} can use a part of this GPU"),
            Self::Lacks(feature, backend) => write!(f, "it lacks {feature} through {backend}"),
            Self::MayLack(feature, backend) => {
                write!(f, "it is not known to have {feature} through {backend}")
            }
            Self::NoKernels(target) => write!(
                f,
                "it is {target}, for which common ROCm builds have no kernels \
                 (--gpu chooses it all the same)"
            ),
            Self::BuildObjects(why) => f.write_str(why),
            Self::NotInBuild(backends) => {
                write!(f, "it needs {}, which the build cannot use", Backend::either(backends))
            }
            Self::UsedBy(process) => {
                let name = process.name.as_deref().unwrap_or("a process");
                let owner =
                    process.user.as_ref().map_or(String::new(), |user| format!(", of {user}"));
                write!(f, "{name} (pid {}{owner}) computes on it", process.pid)
            }
            Self::Busy(percent) => write!(f, "it is {percent}% busy"),
            Self::MemoryInUse(bytes) => write!(f, "{} of its memory is in use", readable(*bytes)),
            Self::LeasedExclusively => write!(f, "another launch holds it exclusively"),
            Self::Leased(1) | Self::MoreLeases(1) => write!(f, "it has a lease"),
            Self::Leased(count) | Self::MoreLeases(count) => write!(f, "it has {count} leases"),
            Self::QueuedFor => write!(f, "an earlier launch is waiting for it"),
            Self::UseUnknown => write!(f, "nothing says whether it is idle"),
            Self::Larger => write!(f, "a GPU with less room will do"),
            Self::LessBandwidth => write!(f, "its memory bandwidth is lower, or unknown"),
            Self::Holds(room) | Self::BelowEach(room) => write!(f, "it has {room}"),
            Self::NotEnoughAlone => write!(f, "it is not enough by itself"),
            Self::IntegratedBesideDiscrete => write!(
                f,
                "it is the CPU's built-in graphics, and a discrete GPU will do \
                 (--gpu chooses it all the same)"
            ),
            Self::KindsNotMixed(kind) => write!(f, "its kind is {kind}, and kinds are not mixed"),
            Self::NoSharedRoute => {
                write!(f, "it has no route that can be shared with the chosen GPUs")
            }
            Self::FreeMemoryUnknown => write!(f, "its free memory is unknown"),
            Self::WorseVerdict { own, chosen } => write!(f, "its verdict is {own}, not {chosen}"),
            Self::ComesLater => write!(f, "an equal GPU comes earlier in the list"),
        }
    }
}

/// Why nothing was chosen.
#[derive(Clone, Debug, PartialEq)]
pub enum Unmet {
    NoUsableGpu,
    NoUsableGpuWithoutVulkan,
    NoneQualifies,
    CpuAskedFor,
    NamedUnusable {
        name: String,
        why: Why,
    },
    NamedShareNoRoute,
    NamedOneTooSmall {
        name: String,
        room: Room,
        needs: u64,
    },
    NamedTooSmall {
        hold: u64,
        needs: u64,
    },
    TooFew(usize),
    /// A router is to keep this many loaded.
    TooManyModels(usize),
    /// The model's own options put more on one of these GPUs than it has.
    SplitOverruns(Vec<(String, Room)>),
    RamIsShort {
        needs: u64,
        room: Room,
    },
    NothingHolds {
        needs: u64,
        nearest: Miss,
    },
}

/// What came nearest to holding the need.
#[derive(Clone, Debug, PartialEq)]
pub enum Miss {
    One { name: String, room: Room },
    Several { count: usize, hold: u64, needs: u64 },
}

impl Unmet {
    pub fn is_lack_of_memory(&self) -> bool {
        matches!(
            self,
            Self::NamedOneTooSmall { .. }
                | Self::NamedTooSmall { .. }
                | Self::SplitOverruns(_)
                | Self::RamIsShort { .. }
                | Self::NothingHolds { .. }
        )
    }

    /// The change of options that would help, beside those that would admit another unit.
    pub fn remedy(&self) -> Option<&'static str> {
        match self {
            Self::TooManyModels(_) => Some("lower --models-max"),
            Self::TooFew(_) => Some("lower --count, or give --count all"),
            _ if self.is_lack_of_memory() => {
                Some("ask for less memory (a lower --need, or a smaller model or context)")
            }
            _ => None,
        }
    }
}

/// The difference, where the two figures would seem to be equal once they are rounded.
fn hidden_shortfall(hold: u64, needs: u64) -> String {
    match hold < needs && readable(hold) == readable(needs) {
        true => format!(" ({} too little)", readable(needs - hold)),
        false => String::new(),
    }
}

impl fmt::Display for Unmet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoUsableGpu => write!(
                f,
                "no usable GPU was found; `whichgpu doctor` says why, \
                 and llama.cpp's `--device none` runs on the CPU"
            ),
            Self::NoUsableGpuWithoutVulkan => write!(
                f,
                "no usable GPU was found for this runtime, which needs CUDA, ROCm, Metal or Level Zero and cannot \
                 use Vulkan; `whichgpu show` gives each GPU's routes"
            ),
            Self::CpuAskedFor => write!(f, "the command asks for no GPU"),
            Self::NoneQualifies => write!(f, "no GPU qualifies"),
            Self::NamedUnusable { name, why } => write!(f, "{name} cannot be used: {why}"),
            Self::NamedShareNoRoute => write!(f, "the named GPUs have no route in common"),
            Self::NamedOneTooSmall { name, room, needs } => {
                let hidden = hidden_shortfall(room.bytes(), *needs);
                write!(f, "{name} has {room}, and {} is needed{hidden}", readable(*needs))
            }
            Self::NamedTooSmall { hold, needs } => {
                let hidden = hidden_shortfall(*hold, *needs);
                let (hold, needs) = (readable(*hold), readable(*needs));
                write!(f, "the named GPUs hold {hold}, and {needs} is needed{hidden}")
            }
            Self::SplitOverruns(gpus) if gpus.len() == 1 => {
                let (name, room) = &gpus[0];
                write!(f, "the command would take more than {name} has: {room}")
            }
            Self::SplitOverruns(gpus) => {
                let gpus: Vec<_> =
                    gpus.iter().map(|(name, room)| format!("{name} has {room}")).collect();
                write!(
                    f,
                    "llama.cpp cannot divide the model so that each GPU holds its part: {}",
                    gpus.join(", and ")
                )
            }
            Self::RamIsShort { needs, room } => {
                write!(
                    f,
                    "the model needs {} of RAM beside the GPU, and the RAM has {room}",
                    readable(*needs)
                )
            }
            Self::TooManyModels(count) => {
                write!(f, "the router's models do not fit with {count} loaded at once")
            }
            Self::TooFew(count) => {
                write!(f, "there are not {count} GPUs of one kind with a route in common")
            }
            Self::NothingHolds { needs, nearest } => {
                let hidden = match *nearest {
                    Miss::One { room, .. } => hidden_shortfall(room.bytes(), *needs),
                    Miss::Several { hold, needs, .. } => hidden_shortfall(hold, needs),
                };
                write!(f, "nothing holds {}. The nearest is {nearest}{hidden}", readable(*needs))
            }
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::One { name, room } => write!(f, "{name} with {room}"),
            Self::Several { count, hold, needs } => {
                write!(
                    f,
                    "{count} discrete GPUs with {} together, of {} needed",
                    readable(*hold),
                    readable(*needs)
                )
            }
        }
    }
}
