"""The emulator's stand-in for a CuPy array: no arithmetic, and no way into NumPy but a copy."""

import numpy as np

WORD_INTEGERS = 10  # runtime.cpp's record of four bytes; the first says if they were ever written


class DeviceArray:
    __cuda_array_interface__ = None  # only marks the type

    def __init__(self, data, words):
        self._data, self._words = data, words
        self.shape, self.size, self.dtype = data.shape, data.size, data.dtype

    @classmethod
    def empty(cls, shape, dtype):
        n_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        raw = np.full(n_bytes + 256, 0xFF, np.uint8)
        data = raw[-raw.ctypes.data % 256 :][:n_bytes].view(dtype).reshape(shape)
        return cls(data, np.zeros((n_bytes // 4, WORD_INTEGERS), np.uint32))

    @classmethod
    def copy_of(cls, array):
        # CuPy keeps Fortran order, and a kernel ignores strides.
        assert array.flags.c_contiguous, "a kernel would misread this array"
        copy = cls.empty(array.shape, array.dtype)
        copy.set(array)
        return copy

    def region(self):
        return self._data.ctypes.data, self._data.nbytes, self._words.ctypes.data

    def get(self, out=None):
        assert self._words[:, 0].all(), "copying memory that was never written"
        if out is None:
            return self._data.copy()
        self._check_like(out)
        out[...] = self._data
        return out

    def set(self, array):
        self._check_like(array)
        self._data[...], self._words[:, 0] = array, 1

    def _check_like(self, array):
        """CuPy refuses another shape or type, and copies twice if the host array has gaps."""
        assert isinstance(array, np.ndarray) and array.flags.c_contiguous
        assert (array.shape, array.dtype) == (self.shape, self.dtype)

    def reshape(self, shape):
        return DeviceArray(self._data.reshape(shape), self._words)

    def __len__(self):
        return len(self._data)

    def __getitem__(self, span):
        start, stop, step = span.indices(self.size)
        assert self._data.ndim == step == 1
        per_item = self.dtype.itemsize // 4
        return DeviceArray(self._data[span], self._words[start * per_item : stop * per_item])

    def __setitem__(self, span, other):
        target = self[span]
        target._data[:], target._words[:, 0] = other.get(), 1

    def __array__(self, *_, **__):
        raise TypeError("implicit conversion of a device array")
