"""Build the Cython kernels, and csrc/ once for each instruction set."""

import os
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

# Contraction is off because double-double arithmetic depends on every rounding; the inner loops
# ask for their fused multiply-adds by name.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"]
INSTRUCTION_SETS = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma"]
    INSTRUCTION_SETS["avx512"] = ["-mavx512f", "-mavx512dq", "-mavx512vl", "-mfma"]

SOURCES = sorted(map(str, Path("csrc").glob("*.c")))
HEADERS = sorted(map(str, Path("csrc").glob("*.h")))


class BuildKernels(build_ext):
    def build_extensions(self):
        self.parallel = self.parallel or os.cpu_count()
        objects = []
        for name, flags in INSTRUCTION_SETS.items():
            objects += self.compiler.compile(
                SOURCES,
                output_dir=os.path.join(self.build_temp, name),
                macros=[("FR_SUFFIX", name)],
                extra_postargs=FLAGS + flags,
            )
        archive = self.compiler.library_filename("inner_loops", output_dir=self.build_temp)
        Path(archive).unlink(missing_ok=True)
        self.compiler.create_static_lib(objects, "inner_loops", output_dir=self.build_temp)

        openmp = ["-fopenmp"] if self.has_openmp() else []
        for extension in self.extensions:
            extension.extra_objects = [archive]
            if extension.name.endswith(".threads"):
                extension.extra_compile_args = FLAGS + openmp
                extension.extra_link_args = openmp
        super().build_extensions()

    def has_openmp(self):
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except (CompileError, LinkError):
                self.warn("the compiler has no OpenMP, so fastreg will use one thread")
                return False
        return True


extensions = Extension(
    "*",
    ["src/fastreg/**/*.pyx"],
    include_dirs=["csrc", np.get_include()],
    define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
    extra_compile_args=FLAGS,
    depends=SOURCES + HEADERS,
)
setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=cythonize(
        [extensions],
        build_dir="build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
)
