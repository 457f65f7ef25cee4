//! Standard output, standard error and files.

use std::{
    fmt::Write as _,
    fs,
    io::{self, Write},
    path::Path,
};

use crate::{Failure, text};

/// Prints, dropping colours where they are not wanted.
pub fn print(content: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    stdout.write_all(content.as_bytes())?;
    stdout.flush()
}

/// Whether a write failed because its reader has gone, as `head` does.
pub fn is_reader_gone(error: &io::Error) -> bool {
    const ERROR_PIPE_NOT_CONNECTED: i32 = 233;
    error.kind() == io::ErrorKind::BrokenPipe
        || cfg!(windows) && error.raw_os_error() == Some(ERROR_PIPE_NOT_CONNECTED)
}

/// One line on standard error.
pub fn complain(message: &str) {
    // There is nowhere to report that this failed.
    let _ = writeln!(io::stderr(), "whichgpu: {}", text::printable(message));
}

/// JSON in ASCII, with a final line break. It means the same, but cannot steer a terminal, and no
/// Windows code page can garble it.
pub fn inert_json(json: &str) -> String {
    let mut inert = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c < '\x7f' {
            inert.push(c);
        } else {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(inert, "\\u{unit:04x}");
            }
        }
    }
    inert + "\n"
}

/// Writes to the file if one is given, else to standard output.
pub fn write(file: Option<&Path>, content: &str) -> Result<(), Failure> {
    match file.filter(|path| *path != Path::new("-")) {
        Some(path) => replace(path, content)
            .map_err(|error| Failure::Usage(format!("cannot write {}: {error}", path.display()))),
        None => Ok(print(content)?),
    }
}

/// A reader sees the old content or the new, never a part.
fn replace(path: &Path, content: &str) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|it| !it.is_file()) {
        // A device or a pipe must be written to, not replaced.
        return fs::write(path, content);
    }
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = target.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    // The name starts with a dot, so both collectors skip it; the mode is the umask's, so they can read it.
    let create = |name: &Path| fs::File::create_new(name);
    let mut file = tempfile::Builder::new().prefix(".whichgpu").make_in(folder, create)?;
    file.write_all(content.as_bytes())?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(target).map(drop).map_err(|failure| failure.error)
}
