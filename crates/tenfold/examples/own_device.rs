//! Runs Tenfold on a `wgpu` device that the host program owns, as a viewer or a game would.

use tenfold::ndarray::Array3;
use tenfold::{Device, Gpu, Options, TuckerSettings, wgpu};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let instance = wgpu::Instance::default();
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

    // The handles are shared, so the program can go on drawing with its own.
    let options = Options::on(Device::Own(Gpu::from_device(device.clone(), queue.clone())));

    let ripples = Array3::from_shape_fn((64, 64, 48), |(x, y, frame)| {
        ((x as f32 - 32.0).hypot(y as f32 - 32.0) * 0.3 - frame as f32 * 0.2).sin()
    });
    println!("{}", tenfold::tucker(&ripples, &TuckerSettings::ranks([5, 5, 2]), &options)?);
    Ok(())
}
