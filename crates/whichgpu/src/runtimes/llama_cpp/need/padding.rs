//! A buffer that `llama-fit-params` leaves out. On Vulkan's coopmat2 path, older builds copy the
//! experts' input with each token padded to a whole tile of rows (`ggml_vk_mul_mat_id_q_f16`).

const ROWS_OF_TILE: u64 = 128;
const HALF_PRECISION: u64 = 2;
/// ggml aborts rather than exceed a storage buffer's range, which Vulkan counts in 32 bits.
const LARGEST_BUFFER: u64 = 1 << 32;

/// Its size on each GPU, by the log of sizing a model with experts.
pub fn bytes(log: &str) -> u64 {
    let number = |key: &str| {
        let line = log.lines().find(|it| it.contains(key))?;
        line.split_whitespace().last()?.parse::<u32>().ok().map(u64::from)
    };
    let of_expert = number(".expert_feed_forward_length ").or(number("print_info: n_ff "));
    let width = number("print_info: n_embd ").max(of_expert).unwrap_or(0);
    let tokens = number(": n_ubatch ").unwrap_or(0);
    (ROWS_OF_TILE * HALF_PRECISION * width).saturating_mul(tokens).min(LARGEST_BUFFER)
}

/// Whether `--version` shows 1.0 or later. Older builds have a bare number, or begin with `0.`.
pub fn is_mended(version: &str) -> bool {
    let word = version.split_once("version: ").and_then(|it| it.1.split_whitespace().next());
    word.and_then(|it| it.split_once('.')).is_some_and(|(major, _)| major != "0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wider_input_of_an_expert_counts_and_a_dense_layers_does_not() {
        let log =
            "print_info: n_embd = 2048\nprint_info: n_ff = 6144\nllama_context: n_ubatch = 512\n";
        let own_width = "- kv 9: qwen3moe.expert_feed_forward_length u32 = 768";
        assert_eq!([bytes(log) >> 20, bytes(&format!("{log}{own_width}")) >> 20], [768, 256]);
    }

    #[test]
    fn a_build_is_mended_from_version_1() {
        let versions = ["9222 (3c585b3)", "0.2.0 (build 1, commit a)", "1.0.0 (build 1, commit a)"];
        assert_eq!(versions.map(|it| is_mended(&format!("version: {it}"))), [false, false, true]);
    }
}
