"""Build the Cython kernels, and csrc/ once for each instruction set.

FASTREG_SANITIZE=1 adds bounds checks, AddressSanitizer and UndefinedBehaviorSanitizer.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError
from setuptools.modified import newer_group

SANITIZE = bool(os.environ.get("FASTREG_SANITIZE"))
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] * SANITIZE
# Contraction is off because double-double arithmetic depends on every rounding; the inner loops
# ask for their fused multiply-adds by name.
FLAGS = ["-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden", *SANITIZERS]
FLAGS += ["-O1", "-g1"] if SANITIZE else ["-O3", "-g0"]
X86_BUILDS = {
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mfma"],
}
if sys.platform == "win32":  # MinGW does not align the stack for wide vectors
    FLAGS.append("-Wa,-muse-unaligned-vector-move")
OPENMP = ["-Xpreprocessor", "-fopenmp", "-lomp"] if sys.platform == "darwin" else ["-fopenmp"]

SOURCES = sorted(map(str, Path("csrc").glob("*.c")))
HEADERS = sorted(map(str, Path("csrc").glob("*.h")))


class BuildKernels(build_ext):
    def finalize_options(self):
        if sys.platform == "win32":  # MSVC has no vector extensions
            self.compiler = self.compiler or "mingw32"
        self.parallel = self.parallel or os.cpu_count()
        super().finalize_options()

    def build_extensions(self):
        is_x86 = self.links("int main(void) { return !__x86_64__; }", [])
        archive = self.build_inner_loops({"baseline": [], **(X86_BUILDS if is_x86 else {})})
        openmp = OPENMP
        if not self.links("#include <omp.h>\nint main(void) { omp_get_max_threads(); }", openmp):
            self.warn("the compiler has no OpenMP, so fastreg will use one thread")
            openmp = []
        for extension in self.extensions:
            threads = openmp if extension.name.endswith(".threads") else []
            extension.extra_objects = [archive]
            extension.extra_compile_args = FLAGS + threads + ["-DFR_X86_BUILDS"] * is_x86
            extension.extra_link_args = (SANITIZERS or ["-s"]) + threads + ["-lm"]
        super().build_extensions()

    def build_inner_loops(self, builds):
        def compile_build(name):
            folder, macros = os.path.join(self.build_temp, name), [("FR_SUFFIX", name)]
            flags = FLAGS + builds[name]
            return self.compiler.compile(SOURCES, folder, macros, extra_postargs=flags)

        archive = self.compiler.library_filename("inner_loops", output_dir=self.build_temp)
        if self.force or newer_group([*SOURCES, *HEADERS, __file__], archive):
            with ThreadPoolExecutor(self.parallel) as pool:
                objects = [file for files in pool.map(compile_build, builds) for file in files]
            Path(archive).unlink(missing_ok=True)
            self.compiler.create_static_lib(objects, "inner_loops", output_dir=self.build_temp)
        return archive

    def links(self, program, flags):
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text(program)
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=flags)
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=flags)
            except (CompileError, LinkError):
                return False
        return True


if __name__ == "__main__":  # cythonize's worker processes may import this file
    extensions = Extension(
        "*",
        ["src/fastreg/**/*.pyx"],
        include_dirs=["csrc", np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        depends=SOURCES + HEADERS,
    )
    setup(
        cmdclass={"build_ext": BuildKernels},
        ext_modules=cythonize(
            [extensions],
            build_dir="build/sanitize/cython" if SANITIZE else "build/cython",
            include_path=["src"],
            nthreads=os.cpu_count() if sys.platform == "linux" else 0,
            quiet=True,
            compiler_directives={
                "language_level": 3,
                "boundscheck": SANITIZE,
                "wraparound": False,
                "initializedcheck": SANITIZE,
                "cdivision": True,
                "auto_pickle": False,
            },
        ),
    )
