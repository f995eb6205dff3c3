//! The commands that fit, describe and rebuild a model, as a user runs them.

mod common;

use common::Folder;
use tenfold::ndarray::ArrayD;
use tenfold_tests::{planted_tucker, relative_distance, uniform};

fn cube() -> ArrayD<f64> {
    planted_tucker(&[20, 21, 22], &[3, 4, 2], 0.05, 0)
}

fn folder() -> Folder {
    let folder = Folder::new();
    folder.save("x.npy", cube().mapv(|value| value as f32));
    folder.save("counts.npy", uniform(&[30, 9, 8], 0).mapv(|value| (value * 200.0) as u8));
    folder
}

fn read(folder: &Folder, name: &str) -> ArrayD<f64> {
    tenfold::open(folder.path(name), &Default::default()).unwrap().to_array().unwrap()
}

#[test]
fn a_saved_model_rebuilds_to_its_reported_error() {
    let folder = folder();
    for (command, input) in [
        ("tucker --ranks 3,4,2", "x.npy"),
        ("tucker --error 0.1 --device gpu", "x.npy"),
        ("svd --rank 3 --mode 2,0 --memory-limit 1MiB", "x.npy"),
        ("nmf --rank 3 --mode 1 --loss kl --max-iter 9 --tol 0", "counts.npy"),
    ] {
        let result = folder.json(&format!("{command} {input} -o model.npz"));
        assert!(
            result["iterations"].is_u64()
                && result["converged"].is_boolean()
                && result["seconds"].is_f64()
        );
        assert!(result["device"].is_string() && result["stats"]["passes"].as_u64() > Some(0));
        folder.run("reconstruct model.npz -o again.npy");
        let error = relative_distance(&read(&folder, "again.npy"), &read(&folder, input));
        assert!(
            (result["relative_error"].as_f64().unwrap() / error - 1.0).abs() < 1e-3,
            "{command}"
        );
        assert_eq!(folder.json("info model.npz")["relative_error"], result["relative_error"]);
    }
}

#[test]
fn preparation_is_undone_from_the_file() {
    let folder = folder();
    folder.run("svd x.npy --rank 10 --select :10,-5: --center 1 --scale 0 --detrend 2 --runs 2 -o model.npz");
    folder.run("reconstruct model.npz -o again.npy");
    assert!(
        relative_distance(
            &read(&folder, "again.npy"),
            &cube().slice(tenfold::ndarray::s![..10, -5.., ..])
        ) < 1e-5
    );
}

#[test]
fn verify_repeats_the_job_or_samples_it() {
    let folder = folder();
    let check = &folder.json("tucker x.npy --ranks 3,4,2 --verify")["verify"];
    assert!(check["sampled"] == false && check["difference"].as_f64().unwrap() < 1e-5, "{check}");
    folder.save(
        "large.npy",
        ArrayD::from_shape_fn(vec![330, 320, 320], |index| (index[0] + index[2]) as u8),
    );
    let check = &folder.json("svd large.npy --rank 1 --verify")["verify"];
    assert!(check["sampled"] == true && check["difference"].as_f64().unwrap() < 1e-5, "{check}");
}

#[test]
fn errors_are_one_line_that_names_the_file() {
    let folder = folder();
    std::fs::write(folder.path("cut.npy"), &std::fs::read(folder.path("x.npy")).unwrap()[..999])
        .unwrap();
    for (command, words) in [
        ("svd absent.npy --rank 1", ["absent.npy", "No such file"]),
        ("svd cut.npy --rank 1", ["cut.npy", "error"]),
        ("nmf x.npy --rank 2", ["x.npy", "nonnegative"]),
        ("tucker x.npy --ranks 3,30,3", ["x.npy", "mode 1 has length 21"]),
        ("svd x.npy --rank 1 -o x.npy", ["x.npy", "input"]),
        ("svd x.npy --rank 1 -o nowhere/model.npz", ["nowhere", "error"]),
        ("reconstruct x.npy -o again.npy", ["x.npy", "model"]),
        ("svd x.npy --rank 1 --device gpu:99", ["99", "error"]),
    ] {
        let message = folder.fail(command, 1);
        assert!(
            message.lines().count() == 1 && words.iter().all(|word| message.contains(word)),
            "{message}"
        );
    }
    assert!(relative_distance(&read(&folder, "x.npy"), &cube()) < 1e-7);
    for usage in [
        "tucker x.npy",
        "svd x.npy --rank -1",
        "svd x.npy --rank 1 --device tpu",
        "svd x.npy --rank 1 --memory-limit much",
    ] {
        folder.fail(usage, 2);
    }
}

#[cfg(target_os = "linux")]
mod faults {
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use super::*;

    fn shell(folder: &Folder, script: &str) -> std::process::Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_tenfold")]).current_dir(folder.path(""));
        shell.output().unwrap()
    }

    #[test]
    fn the_cpu_serves_when_vulkan_is_absent_or_broken() {
        let folder = folder();
        std::fs::write(folder.path("broken.json"), r#"{"file_format_version": "1.0.0", "ICD": {"library_path": "./x.npy", "api_version": "1.3.0"}}"#).unwrap();
        for driver in ["absent.json", "broken.json"] {
            let run = |arguments: &str| {
                shell(
                    &folder,
                    &format!(
                        "VK_DRIVER_FILES=$PWD/{driver} VK_ICD_FILENAMES=$PWD/{driver} $0 {arguments}"
                    ),
                )
            };
            let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
            assert!(text(run("devices").stdout).contains("uses the CPU"));
            assert!(text(run("svd x.npy --rank 2 --json").stdout).contains(r#""device":"cpu""#));
            let refused = run("svd x.npy --rank 2 --device gpu");
            let message = text(refused.stderr);
            assert!(
                refused.status.code() == Some(1)
                    && message.lines().count() == 1
                    && message.contains("no GPU"),
                "{message}"
            );
        }
    }

    /// A limit on the size of files fails a write as a full disk does or, unless its signal is
    /// ignored, kills the writer in the middle of it.
    #[test]
    fn a_write_that_fails_or_is_killed_keeps_the_earlier_result() {
        let folder = folder();
        folder.run("tucker x.npy --ranks 2 -o model.npz");
        folder.run("reconstruct model.npz -o again.npy");
        for (name, command) in
            [("model.npz", "tucker x.npy --ranks 20"), ("again.npy", "reconstruct model.npz")]
        {
            let earlier = std::fs::read(folder.path(name)).unwrap();
            let full =
                shell(&folder, &format!("trap '' XFSZ; ulimit -f 16; exec $0 {command} -o {name}"));
            assert!(
                full.status.code() == Some(1)
                    && String::from_utf8_lossy(&full.stderr).contains(name)
            );
            let killed =
                shell(&folder, &format!("ulimit -c 0; ulimit -f 16; exec $0 {command} -o {name}"));
            assert_eq!(killed.status.code(), None);
            assert_eq!(std::fs::read(folder.path(name)).unwrap(), earlier);
        }
    }

    #[test]
    fn no_room_for_scratch_files_is_an_error() {
        let folder = folder();
        folder.save("wide.npy", uniform(&[4, 100_000], 0));
        let output = shell(
            &folder,
            "trap '' XFSZ; ulimit -f 16; TMPDIR=$PWD exec $0 svd wide.npy --rank 3 --memory-limit 1MiB",
        );
        assert!(
            output.status.code() == Some(1)
                && String::from_utf8_lossy(&output.stderr).contains("too large")
        );
    }

    #[test]
    fn a_closed_pipe_loses_nothing() {
        let folder = folder();
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert!(
            folder
                .command("svd x.npy --rank 2 -o model.npz")
                .stdout(writer)
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(folder.json("info model.npz")["method"], "svd");
    }

    #[test]
    fn ctrl_c_keeps_a_model_that_init_resumes() {
        let folder = folder();
        // A signal that comes before the first iteration leaves no model, so wait longer then.
        let interrupted = [300, 1500, 8000].into_iter().any(|milliseconds| {
            let mut job =
                folder.command("nmf counts.npy --rank 3 --tol 0 --max-iter 2000000000 -o cut.npz");
            let mut job = job.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(Duration::from_millis(milliseconds));
            shell(&folder, &format!("kill -INT {}", job.id()));
            job.wait().unwrap().code() == Some(1) && folder.path("cut.npz").exists()
        });
        assert!(interrupted);
        let cut = folder.json("info cut.npz");
        assert_eq!(cut["converged"], false);
        let resumed = folder.json("nmf counts.npy --rank 3 --init cut.npz -o done.npz");
        assert!(
            resumed["converged"] == true
                && resumed["history"][0].as_f64().unwrap()
                    <= cut["relative_error"].as_f64().unwrap() + 1e-6
        );
    }
}
