//! What a command's own options ask of the GPUs.

#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub spread: Spread,
    /// It asks for no GPU at all.
    pub wants_cpu: bool,
    /// The devices that its model goes to, in order, if it says.
    pub uses: Vec<DeviceName>,
    /// Or, as under `-ts`, that it goes to the first so many, or to all if there are fewer.
    pub first_devices: Option<usize>,
    /// Of either list, the places that it gives none of the model, as `-ts 1,0` does.
    pub weightless: Vec<usize>,
    /// The devices to which it sends something of its choice, such as a draft model.
    pub sends_parts_to: Vec<DeviceName>,
    /// It runs several tests in turn, and any of its devices may have to hold the whole model.
    pub takes_turns: bool,
    /// The options that fix where the model goes, as the user wrote them.
    pub pinned_by: Vec<&'static str>,
    /// Being told to leave memory free would not keep its model out of that memory.
    pub ignores_margins: bool,
    /// The other devices that it refers to, which must exist.
    pub mentions: Vec<DeviceName>,
    /// The options or variables that say so, as the user wrote them.
    pub spellings: Vec<&'static str>,
    /// The part of each card's total memory that it takes.
    pub fraction: Option<f64>,
    /// Unless it is told otherwise, it takes all that is free.
    pub fills: bool,
    /// An option that sizes its cache on each card, and the bytes.
    pub fixed_cache: Option<(&'static str, u64)>,
    /// Where this machine has too few cards for its spread, the rest may be on other machines.
    pub may_use_other_machines: bool,
}

/// How a command uses several GPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Spread {
    #[default]
    Unknown,
    /// It uses only the first.
    One,
    /// It divides its model among as many as it is given.
    Splits,
    /// Like `Splits`, and it is meant for all that there are.
    Everywhere,
    /// It puts an equal part on each of exactly this many.
    Equally(usize),
}

/// A device as a runtime's option names it.
#[derive(Clone, Debug, PartialEq)]
pub enum DeviceName {
    /// By ggml's name, such as `Vulkan1`.
    Ggml(String),
    /// By its number among the GPUs that the runtime would use by default.
    Default(usize),
    /// By its number among all the GPUs that the runtime sees.
    Listed(usize),
    Uuid(String),
}

/// The number in ggml's name for a device, such as `Vulkan1`.
pub fn number_in(name: &str) -> Option<usize> {
    name.trim_start_matches(|it: char| !it.is_ascii_digit()).parse().ok()
}

impl DeviceName {
    /// The number in it, which counts within the masks.
    pub fn number(&self) -> Option<usize> {
        match self {
            Self::Ggml(name) => number_in(name),
            Self::Default(number) | Self::Listed(number) => Some(*number),
            Self::Uuid(_) => None,
        }
    }

    /// ggml's devices that a text names, wherever they stand in it.
    pub fn all_in(text: &str) -> Vec<Self> {
        let is_device = |word: &&str| {
            word.ends_with(|it: char| it.is_ascii_digit())
                && super::log::backend_named(word).is_some()
        };
        let words = text.split(|it: char| !it.is_ascii_alphanumeric());
        words.filter(is_device).map(|it| Self::Ggml(it.to_owned())).collect()
    }
}

impl std::fmt::Display for DeviceName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Ggml(name) | Self::Uuid(name) => f.write_str(name),
            Self::Default(number) | Self::Listed(number) => write!(f, "device {number}"),
        }
    }
}
