//! Every kernel is valid WGSL, translates for Metal and Direct3D, and agrees with the host.

use std::collections::HashSet;

use naga::back::{hlsl, msl, pipeline_constants::process_overrides};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, Module, TypeInner};
use tenfold_shaders::params::LAYOUTS;
use tenfold_shaders::{Choices, Kernel};

fn validated(kernel: Kernel) -> (Module, ModuleInfo) {
    let source = kernel.source();
    let module = naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{kernel:?}: {}", error.emit_to_string(&source)));
    let mut capabilities = Capabilities::default();
    capabilities.set(Capabilities::SUBGROUP, kernel.shape.subgroups);
    let info = Validator::new(ValidationFlags::all(), capabilities)
        .validate(&module)
        .unwrap_or_else(|error| panic!("{kernel:?}: {}", error.emit_to_string(&source)));
    (module, info)
}

#[test]
fn every_kernel_translates_to_msl_and_hlsl() {
    // Branches on the choices survive translation, so one set of them covers all the code.
    let constants = Choices::default().constants().map(|(name, value)| (name.into(), value));
    let constants = constants.into_iter().collect();
    for kernel in Kernel::all() {
        let (module, info) = validated(kernel);
        let (module, info) = process_overrides(&module, &info, None, &constants).unwrap();

        let options = msl::Options { lang_version: (2, 1), ..Default::default() };
        let (_, metal) = msl::write_string(&module, &info, &options, &Default::default()).unwrap();
        assert!(metal.entry_point_names.iter().all(Result::is_ok), "{kernel:?}");

        let (mut text, options, stage) = (String::new(), Default::default(), Default::default());
        let direct = hlsl::Writer::new(&mut text, &options, &stage).write(&module, &info, None);
        assert!(direct.unwrap().entry_point_names.iter().all(Result::is_ok), "{kernel:?}");
    }
}

#[test]
fn structs_and_workgroup_memory_are_as_the_host_believes() {
    let mut checked = HashSet::new();
    for kernel in Kernel::all() {
        let (module, _) = validated(kernel);
        for (_, declared) in module.types.iter() {
            let twin = LAYOUTS.iter().find(|(name, ..)| declared.name.as_deref() == Some(name));
            if let (Some(&(name, size, fields)), TypeInner::Struct { members, span }) =
                (twin, &declared.inner)
            {
                let found = members.iter().map(|m| (m.name.as_deref().unwrap(), m.offset as usize));
                assert_eq!((*span as usize, &*Vec::from_iter(found)), (size, fields), "{name}");
                checked.insert(name);
            }
        }

        let shared =
            module.global_variables.iter().filter(|(_, v)| v.space == AddressSpace::WorkGroup);
        let bytes: u32 = shared.map(|(_, v)| module.types[v.ty].inner.size(module.to_ctx())).sum();
        assert!(bytes as usize <= kernel.workgroup_bytes(), "{kernel:?}");
        // A kernel with no fallback must fit wgpu's default limit.
        let optional =
            kernel.is_optional() || !Kernel::standard().any(|standard| standard == kernel);
        assert!(
            kernel.workgroup_bytes() <= if optional { 32 << 10 } else { 16 << 10 },
            "{kernel:?}"
        );
    }
    assert_eq!(checked.len(), LAYOUTS.len());
}
