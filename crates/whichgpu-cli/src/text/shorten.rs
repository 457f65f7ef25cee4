//! Device names that fit a column.

use textwrap::core::display_width;

/// What a name can lose and still tell the model, the least missed first.
const DECORATIONS: [&str; 10] = [
    "(R)",
    "(TM)",
    "NVIDIA ",
    "AMD ",
    "Intel ",
    "Qualcomm ",
    "Microsoft ",
    "GeForce ",
    " Graphics",
    " GPU",
];

/// The name, less as much as it takes: RADV's suffix, decorations, and then its middle.
pub fn shortened(name: &str, width: usize) -> String {
    let fits = |name: &str| display_width(name) <= width;
    if fits(name) {
        return name.to_owned();
    }
    let mut name = name.split_once(" (RADV").map_or(name, |(model, _)| model).to_owned();
    for decoration in DECORATIONS {
        if !fits(&name) {
            name = name.replace(decoration, "");
        }
    }
    if fits(&name) { name } else { without_middle(&name, width) }
}

/// Keeps more of the end, where the model usually is.
fn without_middle(name: &str, width: usize) -> String {
    let fitting = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<_> {
        let fits = |c: &char| {
            room.checked_sub(display_width(c.encode_utf8(&mut [0; 4])))
                .map(|left| room = left)
                .is_some()
        };
        chars.take_while(fits).collect()
    };
    let head = (width - 2) / 3;
    let (start, end) =
        (fitting(&mut name.chars(), head), fitting(&mut name.chars().rev(), width - 2 - head));
    start.into_iter().chain("..".chars()).chain(end.into_iter().rev()).collect()
}

#[cfg(test)]
mod tests {
    use super::shortened;

    #[test]
    fn a_name_loses_only_what_it_must() {
        for (name, width, short) in [
            ("NVIDIA GeForce RTX 3090", 23, "NVIDIA GeForce RTX 3090"),
            ("NVIDIA GeForce RTX 3090", 19, "GeForce RTX 3090"),
            ("NVIDIA GeForce RTX 4070 Laptop GPU", 15, "RTX 4070 Laptop"),
            ("Intel(R) Arc(TM) A770 Graphics", 29, "Intel Arc(TM) A770 Graphics"),
            ("AMD Radeon RX 7900 XTX (RADV NAVI31)", 26, "AMD Radeon RX 7900 XTX"),
            ("A card with a very long name 123", 14, "A ca..name 123"),
        ] {
            assert_eq!(shortened(name, width), short);
        }
    }
}
