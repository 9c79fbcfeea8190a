"""The `threads` setting, for the libraries that have one pool for the whole process."""

from contextlib import suppress

import cv2


def limit_threads(threads: int) -> None:
    """Cap OpenCV, BLAS and OpenMP; 0 leaves them alone. Each engine caps its own pool.

    numba's pool is never started, since no kernel is `parallel`.
    """
    if not threads:
        return
    cv2.setNumThreads(threads)
    with suppress(ImportError):  # `Completer` also runs from a bare checkout, without this one
        import scipy.linalg  # noqa: F401  (a second BLAS, which numba would load later, uncapped)
        from threadpoolctl import threadpool_limits

        threadpool_limits(threads)
