# Builds sprof for glibc 2.28 with conda-forge's compilers. Source it after scripts/common.sh.

toolchain=$cache/toolchain
# Later releases of RE2 need Abseil, whose dozens of libraries would slow every start.
toolchain_packages=(gxx_linux-64=12 sysroot_linux-64=2.28 elfutils=0.194 fmt=9 re2=2023.03.02
  libutf8proc zlib zstd)
target=$toolchain/bin/x86_64-conda-linux-gnu

install_toolchain() {
  [[ $(cat "$toolchain/installed" 2>/dev/null) == "${toolchain_packages[*]}" ]] && return
  rm -rf "$toolchain"
  make_conda_environment "$toolchain" "${toolchain_packages[@]}"
  # GNU libiconv comes along with elfutils, and its header would hide glibc's.
  rm -f "$toolchain/include/iconv.h"
  echo "${toolchain_packages[*]}" >"$toolchain/installed"
}

# conda-forge lacks libpfm4, libiberty and protozero. They come from the system's packages, as do
# Zydis and the other header-only libraries, without the rest of /usr/include.
borrow_from_system() {
  local into=$1 system=/usr/lib/x86_64-linux-gnu
  mkdir -p "$into"/{include,lib}
  ln -sf -t "$into/include" /usr/include/{CLI,libiberty,nlohmann,perfmon,protozero,tsl,xxhash.h}
  ln -sf -t "$into/include" /usr/include/{Zycore,Zydis}
  ln -sf -t "$into/lib" "$system"/lib{pfm,Zycore,Zydis}.so*
  # Parts of libiberty are under the LGPL, so it must be replaceable.
  [[ $into/lib/libiberty.so -nt $system/libiberty.a ]] ||
    "$target-gcc" -shared -o "$into/lib/libiberty.so" -Wl,-soname,libiberty.so,-z,defs \
      -Wl,--undefined=cplus_demangle "$system/libiberty.a"
}

# build_portable FOLDER
build_portable() {
  local folder
  folder=$(realpath -m "$1")
  install_build_packages
  install_toolchain
  install_cuda_headers
  [[ -n $cuda_root && -n $nvml_root ]] || fail "a release must have GPU support"
  borrow_from_system "$folder/borrowed"
  cmake -B "$folder" -G Ninja -DSPROF_TESTS=OFF -DSPROF_CUDA_ROOT="$cuda_root" \
    -DSPROF_NVML_ROOT="$nvml_root" \
    -DCMAKE_C_COMPILER="$target-gcc" -DCMAKE_CXX_COMPILER="$target-g++" \
    -DCMAKE_PREFIX_PATH="$folder/borrowed;$toolchain" >/dev/null
  cmake --build "$folder" --parallel "$(nproc)"
}
