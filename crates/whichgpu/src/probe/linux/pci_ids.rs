//! Names from the system's `pci.ids`, for cards that no driver names.

use std::collections::HashMap;

use super::files::path;

const LOCATIONS: [&str; 3] =
    ["/usr/share/hwdata/pci.ids", "/usr/share/misc/pci.ids", "/usr/share/pci.ids"];

/// Remembers its answers, since a monitor asks again at every scan.
#[derive(Default)]
pub struct Names(HashMap<(u32, u32), Option<String>>);

impl Names {
    pub fn of(&mut self, vendor: u32, device: u32) -> Option<String> {
        let read = || {
            look_up(&LOCATIONS.iter().find_map(|it| std::fs::read(path(it)).ok())?, vendor, device)
        };
        self.0.entry((vendor, device)).or_insert_with(read).clone()
    }
}

fn look_up(database: &[u8], vendor: u32, device: u32) -> Option<String> {
    let heading = format!("\n{vendor:04x}  ");
    let section = &database[memchr::memmem::find(database, heading.as_bytes())? + heading.len()..];
    let mut lines = section.split(|&byte| byte == b'\n').map(String::from_utf8_lossy);
    let maker = lines.next()?;
    let prefix = format!("\t{device:04x}  ");
    let mut own_lines = lines.take_while(|line| !line.starts_with(|c: char| c.is_ascii_hexdigit()));
    let model = own_lines.find_map(|line| line.strip_prefix(&prefix).map(str::to_owned))?;
    // "Advanced Micro Devices, Inc. [AMD/ATI]" and "NVIDIA Corporation".
    let short = maker
        .split_once('[')
        .map_or(&*maker, |(_, alias)| alias)
        .split([' ', '/', ']', ','])
        .next()?;
    Some(format!("{short} {}", model.trim_end()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_device_is_named_only_under_its_own_vendor() {
        let database = b"#\n1002  Advanced Micro Devices, Inc. [AMD/ATI]\n\t73ff  Navi 23\n\t\t1002 2204  Board\n10de  NVIDIA Corporation\n# note\n\t2204  GA102\n";
        assert_eq!(super::look_up(database, 0x1002, 0x73ff).unwrap(), "AMD Navi 23");
        assert_eq!(super::look_up(database, 0x10de, 0x2204).unwrap(), "NVIDIA GA102");
        assert_eq!(super::look_up(database, 0x1002, 0x2204), None);
    }
}
