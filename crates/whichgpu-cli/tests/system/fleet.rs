//! The real Prometheus tools on our export.

use std::{
    net::TcpListener,
    process::{Command, Stdio},
};

use crate::{Running, command, common, eventually, stage};

#[test]
fn promtool_accepts_the_export_and_node_exporter_serves_it() {
    let stage = stage(
        r#"gpu = [{ like = "rx6800xt", name = "a \"b\"\n\\c\r} 1\n#" }, { like = "rtx3090" }]"#,
    );
    let file = stage.write("textfile/whichgpu.prom", "");
    assert_eq!(common::run(command(&stage, "export prometheus -o").arg(&file)).code, Some(0));
    let checked = common::feed(
        Command::new("promtool").args(["check", "metrics"]),
        &std::fs::read(&file).unwrap(),
    );
    assert_eq!((checked.code, checked.err.trim()), (Some(0), ""));

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut exporter = Command::new("prometheus-node-exporter");
    exporter.args([
        "--collector.disable-defaults",
        "--collector.textfile",
        &format!("--web.listen-address={address}"),
    ]);
    exporter
        .arg("--collector.textfile.directory")
        .arg(stage.path("textfile"))
        .stderr(Stdio::null());
    let _exporter = Running(exporter.spawn().unwrap());
    let scrape = || {
        common::run(Command::new("curl").args([
            "-s",
            "--noproxy",
            "*",
            &format!("http://{address}/metrics"),
        ]))
        .out
    };
    eventually("it answered", || !scrape().is_empty());
    let metrics = scrape();
    for expected in [
        "node_textfile_scrape_error 0",
        r#"name="a \"b\"\n\\c\\r} 1\n# (RADV)""#,
        r#"whichgpu_memory_free_bytes{id="pci-0000:01:00.0"} 1.610612736e+10"#,
    ] {
        assert!(metrics.contains(expected), "{expected}\n{metrics}");
    }
}
