//! Real reports of one GPU under two drivers, from the folder that `WHICHGPU_CORPUS` names.

mod common;

use std::{collections::BTreeMap, process::Command};

use common::{from, items};
use serde_json::Value;

#[test]
fn each_driver_pair_is_one_gpu_on_the_right_driver() {
    let archive =
        std::env::var("WHICHGPU_CORPUS").expect("WHICHGPU_CORPUS is set") + "/unlabelled.tar.xz";
    let folder = tempfile::tempdir().unwrap();
    assert!(
        Command::new("tar")
            .args(["-xf", &archive, "unlabelled/driver-pairs"])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    let mut pairs: BTreeMap<String, Vec<(String, Value)>> = BTreeMap::new();
    for file in
        folder.path().join("unlabelled/driver-pairs").read_dir().unwrap().map(Result::unwrap)
    {
        let name = file.file_name().into_string().unwrap();
        let recording = from(std::fs::read(file.path()).unwrap(), "record").json();
        pairs
            .entry(name.split('-').next().unwrap().to_owned())
            .or_default()
            .push((name, recording));
    }
    assert_eq!(pairs.len(), 6);
    let device = |recording: &Value| recording["facts"]["vulkan"]["devices"][0].clone();
    for pair in pairs.values() {
        let (_, native) = pair
            .iter()
            .find(|(name, _)| name.contains("proprietary") || name.contains("radv"))
            .unwrap();
        for order in [[0, 1], [1, 0]] {
            let mut machine = native.clone();
            machine["facts"]["vulkan"]["devices"] = order.map(|at| device(&pair[at].1)).into();
            let report = from(machine.to_string(), "--json").json();
            let [gpu] = items(&report["gpus"]) else { panic!("{} is not one GPU", pair[0].0) };
            assert_eq!(
                (items(&gpu["views"]).len(), &gpu["views"][0]["driver"]),
                (2, &device(native)["driver_name"])
            );
        }
    }
}
