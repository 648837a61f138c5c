"""Triton's `tl.dot` on each type, with numbers whose sums have to be rounded. It needs a tensor unit to give these bits."""
import zlib
from ctypes import CDLL, byref, c_size_t, c_uint64, c_void_p

import numpy as np
import triton
import triton.language as tl

driver, context = CDLL("libcuda.so.1"), c_void_p()
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(byref(context), 0) == driver.cuCtxSetCurrent(context) == 0


class Tensor:
    def __init__(self, host, dtype):
        self.host, self.dtype, self.address, self.size = host, dtype, c_uint64(), c_size_t(host.nbytes)
        assert driver.cuMemAlloc_v2(byref(self.address), self.size) == 0
        assert driver.cuMemcpyHtoD_v2(self.address, c_void_p(host.ctypes.data), self.size) == 0

    def data_ptr(self):
        return self.address.value

    def read(self):
        assert driver.cuMemcpyDtoH_v2(c_void_p(self.host.ctypes.data), self.address, self.size) == 0
        return self.host


# Newer cards would use other instructions for a tile of 64 rows.
@triton.jit
def product(a, b, c, SIZE: tl.constexpr, TILE: tl.constexpr):
    span = tl.arange(0, TILE)
    rows, columns = tl.program_id(0) * TILE + span[:, None], tl.program_id(1) * TILE + span[None, :]
    total = tl.zeros((TILE, TILE), c.dtype.element_ty)
    for k in range(0, SIZE, TILE):
        left, right = tl.load(a + rows * SIZE + k + span[None, :]), tl.load(b + (k + span[:, None]) * SIZE + columns)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * SIZE + columns, total)


whole = (np.arange(96 * 96) * 2654435761) % 4093 - 2046
reals = (whole / 977).astype(np.float32)
brains = (reals.view(np.uint32) >> 16).astype(np.uint16)
for host, factor, total, stored in [
    (reals.astype(np.float16), tl.float16, tl.float32, np.float32),
    (reals.astype(np.float16), tl.float16, tl.float16, np.float16),
    (brains, tl.bfloat16, tl.float32, np.float32),
    (reals, tl.float32, tl.float32, np.float32),
    (whole.astype(np.int8), tl.int8, tl.int32, np.int32),
]:
    square, result = Tensor(host, factor), Tensor(np.zeros((96, 96), stored), total)
    kernel = product[(3, 3)](square, square, result, SIZE=96, TILE=32)
    sums = result.read()
    print(factor, "to", total, "mma.sync" in kernel.asm["ptx"], sums[7, :3].tolist(), hex(zlib.crc32(sums)))
