# shellcheck shell=bash
# The start of the scripts in tests/: from the top of the tree, with a control plane's programs on PATH.

say() { echo "==> $*" >&2; }

target_dir() { cargo metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/'; }

build_show() {
  say "Building (the first build takes several minutes)"
  cargo build --locked --workspace --bins
}

build_release_agent() {
  if [[ -z ${BOTHY_AGENT-} ]]; then
    say "Building the agent for release"
    cargo build --locked --release --package bothy-agent
    BOTHY_AGENT=$(target_dir)/release/bothy-agent
  fi
  export BOTHY_AGENT
}

build_release_manager() {
  if [[ -z ${BOTHY_MANAGER-} ]]; then
    say "Building the manager for release"
    cargo build --locked --release --package bothy-manager
    BOTHY_MANAGER=$(target_dir)/release/bothy-manager
  fi
  export BOTHY_MANAGER
}

# These may be relative to where the caller stands.
[[ -z ${BOTHY_AGENT-} ]] || BOTHY_AGENT=$(realpath "$BOTHY_AGENT")
[[ -z ${BOTHY_MANAGER-} ]] || BOTHY_MANAGER=$(realpath "$BOTHY_MANAGER")
[[ -z ${KUBEBUILDER_ASSETS-} ]] || KUBEBUILDER_ASSETS=$(realpath "$KUBEBUILDER_ASSETS")
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
for tool in cargo cc; do
  command -v "$tool" >/dev/null || { echo "error: $tool is not on PATH; Rust and a C compiler are needed" >&2; exit 1; }
done
PATH=$(tests/setup/kubernetes etcd kube-apiserver kubectl)
