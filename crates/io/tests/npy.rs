//! Reading and writing .npy files.

use std::fs;
use std::sync::Mutex;

use half::{bf16, f16};
use ndarray::{Array3, ArrayD, arr0, array, s};
use tempfile::{NamedTempFile, tempdir};
use tenfold_core::{Access, ElementType, Layout, Result, Tensor};
use tenfold_io::{Output, Selection, open};

fn file(version: u8, dictionary: &str, values: &[u8]) -> Vec<u8> {
    let len = (dictionary.len() as u32).to_le_bytes();
    let len = if version == 1 { &len[..2] } else { &len };
    [b"\x93NUMPY", &[version, 0][..], len, dictionary.as_bytes(), values].concat()
}

fn c_file(descr: &str, shape: &str, values: &[u8]) -> Vec<u8> {
    file(1, &format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n"), values)
}

/// The stored type and the values of a file with these contents.
fn read(contents: &[u8]) -> Result<(ElementType, ArrayD<f64>)> {
    let file = NamedTempFile::with_suffix("-input.npy").unwrap();
    fs::write(&file, contents).unwrap();
    let tensor = open(&file, &Selection::default())?;
    Ok((tensor.element(), tensor.to_array()?))
}

fn written(tensor: &Tensor<'_>) -> Vec<u8> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("out.npy");
    Output::create(&path, &[] as &[&str]).unwrap().write_tensor(tensor).unwrap();
    fs::read(path).unwrap()
}

#[test]
fn reads_every_type_in_both_byte_orders() {
    let cases: [(&str, &str, &[u8], f64); 12] = [
        ("b1", "uint8", &[1], 1.0),
        ("u1", "uint8", &[200], 200.0),
        ("i1", "int8", &[200], -56.0),
        ("u2", "uint16", &40_000u16.to_le_bytes(), 4e4),
        ("i2", "int16", &(-3i16).to_le_bytes(), -3.0),
        ("u4", "uint32", &4_000_000_000u32.to_le_bytes(), 4e9),
        ("i4", "int32", &(-3i32).to_le_bytes(), -3.0),
        ("u8", "uint64", &10u64.pow(19).to_le_bytes(), 1e19),
        ("i8", "int64", &(-3i64).to_le_bytes(), -3.0),
        ("f2", "float16", &f16::from_f32(1.5).to_le_bytes(), 1.5),
        ("f4", "float32", &1.5f32.to_le_bytes(), 1.5),
        ("f8", "float64", &0.1f64.to_le_bytes(), 0.1),
    ];
    for (code, name, little, value) in cases {
        let big = Vec::from_iter(little.iter().rev().copied());
        for (order, bytes) in [('<', little), ('>', &big)] {
            let (element, values) =
                read(&c_file(&format!("'{order}{code}'"), "()", bytes)).unwrap();
            assert_eq!((element.name(), values), (name, arr0(value).into_dyn()));
        }
    }
}

#[test]
fn reads_every_version_and_any_spelling_of_the_header() {
    let dictionary = "{\"shape\":(2L,3L,), 'fortran_order' : True,'descr':'|u1'}  \n";
    for version in 1..=3 {
        let (_, values) = read(&file(version, dictionary, &[1, 2, 3, 4, 5, 6])).unwrap();
        assert_eq!(values, array![[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]].into_dyn());
    }
    assert_eq!(read(&c_file("'<f4'", "(3, 0)", &[])).unwrap().1.shape(), [3, 0]);
}

#[test]
fn a_bad_file_gets_one_line_with_its_name_and_the_cause() {
    let cases = [
        (Vec::new(), "empty"),
        (b"1,2,3\n".to_vec(), "not in a format"),
        (c_file("'<c8'", "(1,)", &[0; 8]), "complex"),
        (c_file("'|O'", "(1,)", &[0; 8]), "Python objects"),
        (c_file("'<U2'", "(1,)", &[0; 8]), "text"),
        (c_file("[('a', '<f4'), ('b', '<f4')]", "(1,)", &[0; 8]), "structured"),
        (c_file("'<f4'", "(3,)", &[0; 8]), "cut short"),
        (c_file("'<f4'", "(1,)", &[0; 8]), "longer than its header"),
        (c_file("'<f4'", "(4294967296, 4294967296)", &[]), "too large"),
        (c_file("'<f4'", "(-1,)", &[]), "no valid"),
        (c_file("'<f4'", &"(\n".repeat(20_000), &[]), "no valid"),
        (file(4, "{}", &[]), "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "claims 4294967295 bytes"),
    ];
    for (contents, cause) in cases {
        let line = read(&contents).unwrap_err().to_string();
        assert!(line.contains("-input.npy: ") && line.contains(cause), "{line}");
        assert_eq!(line.lines().count(), 1);
    }
    let whole = c_file("'<f4'", "(2,)", &[0; 8]);
    assert!((0..whole.len()).all(|len| read(&whole[..len]).is_err()));
}

#[test]
fn refuses_a_folder_and_a_selection_that_means_nothing() {
    let folder = tempdir().unwrap();
    assert!(open(&folder, &Selection::default()).unwrap_err().to_string().contains("folder"));
    let path = folder.path().join("x.npy");
    fs::write(&path, c_file("'|u1'", "(1,)", &[0])).unwrap();
    let variable = Selection { variable: Some("x".into()), channels: None };
    assert!(open(&path, &variable).unwrap_err().to_string().contains("variable"));
    let channels = Selection { variable: None, channels: Some(vec!["Cz".into()]) };
    assert!(open(&path, &channels).unwrap_err().to_string().contains("channels"));
}

#[test]
fn what_is_written_reads_back() {
    let x = Array3::from_shape_fn((3, 4, 5), |(i, j, k)| (i * 20 + j * 5 + k) as i16);
    let (c, permuted) = (Tensor::from(&x), Tensor::from(x.view().permuted_axes([1, 0, 2])));
    let calibrated = permuted.shifted_along(1, &[1.0, 2.0, 3.0], &[0.5, 2.0, 4.0]).unwrap();
    for (tensor, element, fortran) in [
        (c.clone(), ElementType::I16, false),
        (x.t().into(), ElementType::I16, true),
        (x.slice(s![..;-1, 1.., ..;2]).into(), ElementType::I16, false),
        (x.slice(s![.., ..0, ..]).into(), ElementType::I16, false),
        (permuted, ElementType::I16, false),
        (calibrated, ElementType::F64, false),
        (c.scaled(0.5), ElementType::F64, false),
        (x.mapv(|v| bf16::from_f32(v.into())).into(), ElementType::F32, false),
        (arr0(0.1).into(), ElementType::F64, false),
    ] {
        let bytes = written(&tensor);
        assert_eq!(read(&bytes).unwrap(), (element, tensor.to_array().unwrap()));
        assert_eq!(String::from_utf8_lossy(&bytes).contains("True"), fortran);
    }
}

#[test]
fn a_computed_tensor_is_read_once_in_large_bounded_pieces() {
    let (len, reads) = (5_000_000, Mutex::new(Vec::new()));
    let fill = |start: usize, out: &mut [f32]| {
        reads.lock().unwrap().push((start, out.len()));
        out.iter_mut().zip(start..).for_each(|(value, position)| *value = position as f32);
        Ok(())
    };
    let bytes = written(&Tensor::computed(Layout::c(&[len]).unwrap(), Access::Sequential, fill));
    assert_eq!(*reads.lock().unwrap(), [(0, 1 << 22), (1 << 22, len - (1 << 22))]);
    assert!(read(&bytes).unwrap().1.iter().zip(0..).all(|(&value, i)| value == f64::from(i)));
}
