//! `whichgpu pick`.

use whichgpu::Pick;

use super::{BOLD, free_of_total, paragraph, printable, styled};

pub fn pick(pick: &Pick) -> String {
    let chosen = pick.gpus.iter().map(|gpu| {
        paragraph(
            "  ",
            &format!(
                "{} ({}), {}",
                gpu.name,
                gpu.id,
                free_of_total(gpu.memory.free_bytes, gpu.memory.total_bytes)
            ),
        )
    });
    let rejected = pick
        .rejected
        .iter()
        .map(|gpu| paragraph("  ", &format!("{} ({}): {}", gpu.name, gpu.id, gpu.reason)));
    let settings = pick
        .environment
        .iter()
        .map(|(name, value)| format!("  {}\n", printable(&format!("{name}={value}"))));
    let sections: [(String, String); 5] = [
        (format!("Chosen: {}", pick.reason.as_deref().unwrap_or_default()), chosen.collect()),
        ("Not chosen".to_owned(), rejected.collect()),
        ("Settings".to_owned(), settings.collect()),
        ("Warnings".to_owned(), pick.warnings.iter().map(|it| paragraph("  ", it)).collect()),
        ("Notes".to_owned(), pick.notes.iter().map(|it| paragraph("  ", it)).collect()),
    ];
    let shown = sections.iter().filter(|(_, body)| !body.is_empty());
    shown
        .map(|(title, body)| format!("{}\n{body}", styled(BOLD, title)))
        .collect::<Vec<_>>()
        .join("\n")
}
