//! `tenfold bench`.

use std::process::{Command, Output};

use serde_json::Value;

fn bench(arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenfold"));
    command.args(["bench", "--size", "256KiB"]).args(arguments).output().unwrap()
}

#[test]
fn every_workload_agrees_on_both_devices() {
    let output = bench(&["--device", "gpu", "--json"]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let results: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(results["gpu"]["ceilings"]["flops"].as_f64().unwrap() > 0.0);
    let rows = results["rows"].as_array().unwrap();
    assert_eq!(rows.len(), tenfold::bench::WORKLOADS.len());
    for row in rows {
        assert_eq!(row["gpu"]["agrees"], true, "{row}");
        assert!(row["gpu"]["share_of_ceiling"].as_f64().unwrap() > 0.0, "{row}");
    }
}

#[test]
fn only_a_real_gpu_is_called_one() {
    let text = String::from_utf8(bench(&["--only", "gram"]).stdout).unwrap();
    let software = tenfold::devices()[0].kind == "software";
    assert_eq!(text.contains("Software adapter"), software, "{text}");
    assert_eq!(text.contains("GPU ms"), !software, "{text}");
}

#[test]
fn a_filter_that_matches_nothing_is_an_error() {
    let output = bench(&["--device", "cpu", "--only", "nothing"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("no workload has `nothing`"));
}
