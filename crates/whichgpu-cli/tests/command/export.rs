//! The formats for fleets.

use crate::common::{Machine, from, replay};

#[test]
fn metrics_and_labels_of_a_mixed_node() {
    let name = r#"\"A\"\n\\ very long name, far longer than any label value may be, by some (way)"#;
    let machine = Machine::parse(&format!(
        r#"gpu = [{{ like = "rtx3090", name = "{name}" }}, {{ like = "rx6800xt" }}, {{ like = "iris-xe" }}]"#
    ));
    insta::assert_snapshot!("prometheus", replay(&machine, "export prometheus").out);
    insta::assert_snapshot!("node-features", replay(&machine, "export node-features").out);
    let alone = replay(&machine.with("gpu.1.seen_by = []"), "export node-features").out;
    assert!(
        alone
            .contains("/product=A-very-long-name-far-longer-than-any-label-value-may-be-by-some\n"),
        "{alone}"
    );
}

#[test]
fn what_is_unknown_is_left_out() {
    for format in ["prometheus", "node-features"] {
        let text =
            from(include_str!("../samples/made-up-summary.txt"), &format!("export {format}")).out;
        assert!(
            text.contains("complete") && !text.contains("memory") && !text.contains("fp16"),
            "{text}"
        );
    }
}
