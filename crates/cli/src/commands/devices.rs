//! `devices`.

use serde_json::json;
use tenfold::{DeviceInfo, Result};

use crate::print::{Printer, table};

pub fn run(printer: Printer) -> Result<()> {
    let devices = tenfold::devices();
    let row = |device: &DeviceInfo| {
        vec![device.id.clone(), device.name.clone(), device.kind.clone(), device.details.clone()]
    };
    let mut text = table(&Vec::from_iter(devices.iter().map(row)));
    if devices.iter().all(|device| !device.id.starts_with("gpu") || device.kind == "software") {
        text += "\nThere is no real GPU, so `--device auto` uses the CPU.";
    }
    printer.print(&json!({ "devices": devices }), text)
}
