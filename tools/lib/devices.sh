# shellcheck shell=bash
# Chooses the devices whose built-in kernels tools/run builds. Those for CUDA and for its simulator
# take minutes, and most commands on a machine without a GPU never call them.

# The loader looks for the driver just as the runner will, and complains if there is none.
has_nvidia_driver() { [[ -z $(LD_PRELOAD=libcuda.so.1 env true 2>&1) ]]; }

# devices_to_build BUILD_FOLDER ARGUMENT...: prints them on one line, for these arguments of assay.
devices_to_build() {
  local plugins=$1/lib/assay/plugins word cuda='' sim=''
  shift
  for word in "$@"; do
    case $word in
      *cuda-sim*) sim=1 ;;
      *cuda* | *cublas* | *cudnn* | --hardware*) cuda=1 ;;
    esac
  done
  # The simulator's kernels are called `cuda` too, as in --device cuda-sim -k '*/cuda/*'.
  if [[ " $* " == *\ --device[\ =]cuda-sim\ * ]]; then cuda=''; fi
  # Scripts ask for a whole build with --version, and skip lists are checked against every kernel.
  if [[ " $* " =~ \ (--version|skiplist)\  ]]; then cuda=1 sim=1; fi
  # The runner loads every plugin that it finds, so one that was built must be kept up to date.
  if [[ -e $plugins/cuda-sim.so ]]; then sim=1; fi
  if [[ -e $plugins/cuda.so || -e $plugins/cublas.so || -e $plugins/cudnn.so ]]; then cuda=1; fi
  if has_nvidia_driver; then cuda=1; fi
  echo "cpu${cuda:+ cuda}${sim:+ cuda-sim}"
}
