//! The libraries that stand in for NVIDIA's, and those of NVIDIA's that nothing stands in for.

use std::path::Path;
use std::{fs, io};

macro_rules! built {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))),*]
    };
}

/// Their names and their bytes. The others load the last.
pub const STAND_INS: [(&str, &[u8]); 4] =
    built!["libcudart.so.12", "libcudart.so.13", "libcuda.so.1", "libheddle.so"];

/// Closed libraries, whose kernels have no PTX: each one's name, that of its file, and its headers.
pub const CLOSED: [(&str, &str, &[&str]); 11] = [
    ("cuBLAS", "cublas", &["cublas.h", "cublas_v2.h", "cublas_api.h", "cublasXt.h"]),
    ("cuBLASLt", "cublasLt", &["cublasLt.h"]),
    ("cuFFT", "cufft", &["cufft.h", "cufftXt.h", "cufftw.h"]),
    ("cuSPARSE", "cusparse", &["cusparse.h", "cusparse_v2.h"]),
    ("cuSOLVER", "cusolver", &["cusolverDn.h", "cusolverSp.h"]),
    ("cuRAND's host API", "curand", &[]),
    ("cuDNN", "cudnn", &["cudnn.h"]),
    ("cuTENSOR", "cutensor", &["cutensor.h"]),
    ("NCCL", "nccl", &["nccl.h"]),
    ("NPP", "nppc", &["npp.h", "nppi.h", "npps.h"]),
    ("nvJPEG", "nvjpeg", &["nvjpeg.h"]),
];

pub fn needs_closed(name: &str) -> String {
    format!("this program needs {name}, a closed library of NVIDIA's, which Heddle cannot run")
}

pub fn write_stand_ins(folder: &Path) -> io::Result<()> {
    STAND_INS.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))
}
