//! Files from other labs and programs, against what their reference readers make of them.

use serde_json::Value;
use tenfold::{AxisKind, ChannelType, Selection, open};
use tenfold_tests::test_data;

fn numbers(list: &Value) -> Vec<usize> {
    serde_json::from_value(list.clone()).unwrap()
}

#[test]
fn every_sample_reads_as_its_reference_reader_has_it() {
    let Some(path) = test_data("expected.json") else { return };
    let entries: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    for (name, entry) in entries.as_object().unwrap() {
        let others = entry["others"].as_array().unwrap();
        for expected in others.iter().chain([entry]) {
            let channels: Option<Vec<String>> =
                serde_json::from_value(expected["channels"].clone()).unwrap();
            // A file of one array must need no selection.
            let selection = match (others.is_empty(), &channels) {
                (true, _) => Selection::default(),
                (_, Some(_)) => Selection { variable: None, channels: channels.clone() },
                _ => Selection {
                    variable: expected["selection"].as_str().map(String::from),
                    channels: None,
                },
            };
            let x = open(test_data(name).unwrap(), &selection).unwrap();
            assert_eq!(x.shape(), numbers(&expected["shape"]), "{name}");

            let values = x.to_array::<f64>().unwrap();
            let known = || values.iter().filter(|value| !value.is_nan());
            assert_eq!(expected["nan_count"], x.len() - known().count(), "{name}");
            let norm = known().map(|value| value * value).sum::<f64>().sqrt();
            let is_near = |found: f64, wanted: &Value, scale: f64| {
                (found - wanted.as_f64().unwrap()).abs() <= 1e-9 * scale
            };
            assert!(is_near(norm, &expected["frobenius"], norm), "{name}: norm {norm}");
            assert!(
                is_near(known().sum(), &expected["sum"], known().map(|value| value.abs()).sum()),
                "{name}"
            );
            for sample in expected["samples"].as_array().unwrap() {
                let value = values[&numbers(&sample["index"])[..]];
                assert!(
                    is_near(value, &sample["value"], norm / (x.len() as f64).sqrt()),
                    "{name}: {sample}"
                );
            }
            if let Some(channels) = channels {
                let metadata = x.metadata().unwrap();
                assert_eq!(metadata.axes[0].labels, channels, "{name}");
                assert_eq!(metadata.sample_rate(), expected["sample_rate_hz"].as_f64(), "{name}");
                assert_eq!(metadata.unit.as_deref(), Some("V"), "{name}");
            }
        }
    }
}

#[test]
fn epochs_come_with_their_conditions_types_and_positions() {
    let Some(path) = test_data("real/eeg/eeglab_data_epochs_ica.set") else { return };
    let x = open(path, &Selection::default()).unwrap();
    let [channels, time, trials] = &x.metadata().unwrap().axes[..] else { panic!() };
    assert_eq!(channels.types[..3], [ChannelType::Eeg, ChannelType::Eog, ChannelType::Eeg]);
    let place = |name: &str| {
        channels.positions[channels.labels.iter().position(|label| label == name).unwrap()]
    };
    assert!(
        place("FPz").unwrap()[1] > 80.0
            && place("T8").unwrap()[0] > 80.0
            && place("EOG1").is_none()
    );
    assert_eq!(time.coordinate(128), Some(0.0));
    assert_eq!((trials.kind, &trials.labels), (AxisKind::Trial, &vec!["square".to_owned(); 80]));
}

#[test]
fn a_choice_that_is_needed_is_asked_for_by_name() {
    let refusal = |name| {
        test_data(name).map(|path| open(path, &Selection::default()).unwrap_err().to_string())
    };
    let Some(rates) = refusal("formats/edf/test_uneven_samp.edf") else { return };
    assert!(["100 Hz", "12.8 Hz", "--channels"].iter().all(|part| rates.contains(part)), "{rates}");
    let arrays = refusal("real/fluorescence/amino_claus.mat").unwrap();
    assert!(
        arrays.contains("--variable: X (5 x 201 x 61), EmAx") && !arrays.contains("readme"),
        "{arrays}"
    );
}
